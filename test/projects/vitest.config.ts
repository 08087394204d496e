import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/projects/*.test.ts"],
    globalSetup: "test/support/build.ts",
    reporters: "verbose",
    // A set-up downloads packages and builds from cold, and a case builds up to four times.
    testTimeout: 240_000,
    hookTimeout: 600_000,
    maxConcurrency: 2,
  },
});
