import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/install/*.test.ts"],
    // Each test waits for the npm registry, and the source is transpiled from cold.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    maxConcurrency: 3,
    sequence: { concurrent: true },
  },
});
