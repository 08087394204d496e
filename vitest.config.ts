import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // These need the npm registry: `npm run test:install`.
    exclude: ["test/install/**"],
    globalSetup: "test/support/build.ts",
    // Most tests start real Pi processes, and spend their time waiting for them.
    testTimeout: 90_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
