import { globSync, readFileSync } from "node:fs";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";

type Options = NonNullable<TestProjectInlineConfiguration["test"]>;

const CRASH = "test/landing/crash.pi.test.ts";
const SLOW = "test/{cheats,install,peers,projects,remote,systems}/**";

/** They start many real processes, of Pi or of git, which `npm test` has no time for. */
const ONLY_EXHAUSTIVE = [
  "bench/eval.pi",
  "doctor/verify-trial.pi",
  "exec/network.pi",
  "landing/observed",
  "landing/queue.pi",
  "landing/round-trip",
  "runs/cancel.pi",
  "runs/detach.pi",
  "runs/gc-processes.pi",
  "runs/shell.pi",
  "runs/shutdown.pi",
  "store/store.pi",
  "surfaces/cli/commands.pi",
  "surfaces/cli/signals.pi",
  "surfaces/cli/streams.pi",
  "surfaces/tui/live-call.pi",
  "work/direct/authorship",
  "work/power-cut",
  "work/view/unusual-projects",
  "work/view/view",
  "workflows/bundled",
].map((name) => `test/${name}.test.ts`);

/** The files of which "quick" runs only a sample. They are found by what they use, so that none is forgotten. */
const sampled = globSync("test/**/*.test.ts", { cwd: import.meta.dirname, exclude: [SLOW, CRASH] }).filter((file) =>
  /inject\("exhaustive"\)|describeViews|support\/(sample|fake\/embedded)\.ts/.test(
    readFileSync(new URL(file, import.meta.url), "utf8"),
  ),
);

/** Each suite has a script in package.json: `npm test` for "quick", and `npm run test:NAME` for the others. */
const suite = (name: string, include: string[], options: Options = {}): TestProjectInlineConfiguration => ({
  extends: false,
  test: {
    name,
    include,
    // Many tests start real Pi processes, and spend their time waiting for them.
    maxWorkers: 3,
    testTimeout: 90_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
    // A test with many similar cases runs them all when this is true, and otherwise a sample.
    provide: { exhaustive: name !== "quick" },
    ...options,
  },
});

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    projects: [
      suite("quick", ["test/**/*.test.ts"], { exclude: [SLOW, ...ONLY_EXHAUSTIVE] }),
      suite("exhaustive", [...sampled, ...ONLY_EXHAUSTIVE]),
      suite("crash", [CRASH], { testTimeout: 400_000 }),
      suite("cheats", ["test/cheats/*.test.ts"], { testTimeout: 240_000 }),
      suite("remote", ["test/remote/*.test.ts"]),
      suite("systems", ["test/systems/*.test.ts"]),
      suite("peers", ["test/peers/*.test.ts"], { testTimeout: 240_000 }),
      // Each test waits for the npm registry, and the source is transpiled from cold.
      suite("install", ["test/install/*.test.ts"], {
        testTimeout: 300_000,
        hookTimeout: 300_000,
        maxConcurrency: 3,
        sequence: { concurrent: true },
      }),
      // A set-up downloads packages and builds from cold, and a case builds up to four times.
      suite("projects", ["test/projects/*.test.ts"], { testTimeout: 240_000, hookTimeout: 600_000, maxConcurrency: 2 }),
    ],
  },
});
