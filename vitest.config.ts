import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // These need package registries: `npm run test:install` and `npm run test:projects`.
    exclude: ["test/install/**", "test/projects/**"],
    globalSetup: "test/support/build.ts",
    // Most tests start real Pi processes, and spend their time waiting for them.
    testTimeout: 90_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
