// Measures the tests: makes one small change to the source at a time, in a copy of the project, and lists the changes
// that no test notices. Usage: npm run mutate -- PATH[:LINE]... [--sample N] [--seed N] [--tests GLOB]... [--list]
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { type Mutant, mutantsOf } from "./mutants.ts";

/**
 * The tests for each part of the source, cheapest first, since a mutant's run ends at the first failure. The first
 * part that matches a file is used. Tests that start the real Pi are left out, unless `--tests` names them.
 */
const TESTS: Record<string, string[]> = {
  "src/rules/evidence/trial.ts": ["test/rules/trial.test.ts"],
  "src/rules/evidence": ["test/rules/evidence.test.ts", "test/runs/evidence.test.ts"],
  "src/rules/rights/extensions.ts": ["test/rules/{extensions,rights}.test.ts"],
  "src/rules/rights/hosts.ts": ["test/rules/hosts.test.ts"],
  "src/rules/rights/model.ts": ["test/rules/model.test.ts"],
  "src/rules/rights/skills.ts": ["test/rules/skills.test.ts"],
  "src/rules/rights": ["test/rules/{grant,rights}.test.ts", "test/agents/launch.test.ts"],
  "src/rules/lifecycle/changes.ts": ["test/rules/changes.test.ts", "test/landing/landing.test.ts"],
  "src/rules/lifecycle": ["test/rules/lifecycle*.test.ts", "test/runs/limits.test.ts"],
  "src/rules": ["test/rules/*.test.ts"],
  "src/landing": ["test/landing/landing.test.ts", "test/landing/*.test.ts", "test/work/checkpoints.test.ts"],
  "src/git/journaled-write.ts": ["test/git/*.test.ts", "test/landing/*.test.ts", "test/work/checkpoints.test.ts"],
  "src/store/schedules.ts": ["test/schedules/*.test.ts"],
  "src/store/workflows.ts": ["test/workflows/resume.test.ts", "test/workflows/workflows.test.ts"],
  "src/store/approvals.ts": ["test/workflows/workflows.test.ts", "test/work/workspaces.test.ts"],
  "src/store": ["test/store/*.test.ts", "test/runs/{gc,manage}.test.ts", "test/fuzz/fuzz.test.ts"],
};

const root = fileURLToPath(new URL("..", import.meta.url));
const { values: options, positionals: paths } = parseArgs({
  allowPositionals: true,
  options: {
    sample: { type: "string" },
    seed: { type: "string", default: "1" },
    tests: { type: "string", multiple: true },
    list: { type: "boolean" },
  },
});

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

const find = (pattern: string): string[] => fs.globSync(pattern, { cwd: root }).sort();
const needsBuild = (test: string): boolean => test.endsWith(".pi.test.ts");
const describe = ({ file, line, change }: Mutant): string => `${file}:${line}  ${change}`;

function mutantsAt(path: string): Mutant[] {
  const [name = "", line] = path.split(/:(?=\d+$)/);
  const place = relative(root, resolve(name));
  const files = find(place.endsWith(".ts") ? place : `${place}/**/*.ts`);
  const mutants = files
    .flatMap((file) => mutantsOf(file, fs.readFileSync(join(root, file), "utf8")))
    .filter((mutant) => line === undefined || mutant.line === Number(line));
  return mutants.length ? mutants : refuse(`${path} holds no TypeScript that can be mutated.`);
}

function testsOf(file: string): string[] {
  const mapped = Object.entries(TESTS).find(([part]) => file === part || file.startsWith(`${part}/`))?.[1] ?? [];
  const tests = options.tests?.flatMap(find) ?? mapped.flatMap(find).filter((test) => !needsBuild(test));
  return tests.length ? [...new Set(tests)] : refuse(`No test is mapped to ${file}. Name some with --tests.`);
}

/** Ranked by a hash, so that an edit to one file does not change which mutants of the others are drawn. */
function sampleOf(mutants: Mutant[], size: number): Mutant[] {
  const rank = (mutant: Mutant): number =>
    createHash("sha256")
      .update(`${options.seed} ${mutant.file} ${mutant.start} ${mutant.text}`)
      .digest()
      .readUInt32BE();
  const drawn = new Set(mutants.toSorted((a, b) => rank(a) - rank(b)).slice(0, size));
  return mutants.filter((mutant) => drawn.has(mutant));
}

/** Copies the files as they are now, committed or not, and builds them. */
function copyProject(copy: string): void {
  const listing = execFileSync("git", ["ls-files", "-zco", "--exclude-standard"], { cwd: root, encoding: "utf8" });
  for (const file of listing.split("\0"))
    if (file && fs.existsSync(join(root, file))) fs.cpSync(join(root, file), join(copy, file));
  fs.symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
  build(copy);
}

const build = (copy: string): unknown => execFileSync(process.execPath, ["scripts/build.js"], { cwd: copy });

/** Ends the test run that is under way, with the processes that it started. */
let endRun = (): void => {};

async function run(folder: string, test: string, limitMs?: number) {
  const began = performance.now();
  const args = ["node_modules/vitest/vitest.mjs", "run", "--project", "quick", "--bail", "1", test];
  // By default the cache is in node_modules, which the copy shares with the project.
  const vitest = spawn(process.execPath, [...args, "--fsModuleCache", "--fsModuleCachePath", join(folder, "cache")], {
    cwd: join(folder, "project"),
    env: { ...process.env, ALREADY_BUILT: "1", TMPDIR: join(folder, "tmp") },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  let output = "";
  for (const stream of [vitest.stdout, vitest.stderr]) stream.on("data", (text) => (output += text));
  endRun = () => void (vitest.pid && process.kill(-vitest.pid, "SIGKILL"));
  const timer = limitMs && setTimeout(endRun, limitMs);
  const [code] = await once(vitest, "exit");
  endRun = () => {};
  clearTimeout(timer);
  return { code: code as number | null, output, ms: performance.now() - began };
}

/** Runs each test on the unchanged source, and gives the time after which it counts as hanging. */
async function timeLimits(folder: string, tests: string[]): Promise<Map<string, number>> {
  const limits = new Map<string, number>();
  for (const test of new Set(tests)) {
    const { code, output, ms } = await run(folder, test);
    if (code !== 0) refuse(`${output}\n${test} fails without any mutation.`);
    limits.set(test, 3 * ms + 10_000);
  }
  return limits;
}

async function tryMutant(folder: string, mutant: Mutant, limits: Map<string, number>) {
  const file = join(folder, "project", mutant.file);
  const original = fs.readFileSync(file, "utf8");
  const tests = testsOf(mutant.file);
  fs.writeFileSync(file, original.slice(0, mutant.start) + mutant.text + original.slice(mutant.end));
  try {
    if (tests.some(needsBuild)) build(join(folder, "project"));
    for (const test of tests) {
      const { code } = await run(folder, test, limits.get(test));
      if (code !== 0) return code === null ? "timed out" : "killed";
    }
    return "SURVIVED";
  } finally {
    fs.writeFileSync(file, original);
  }
}

if (!paths.length) refuse("Name the source files or folders to mutate, as in: npm run mutate -- src/rules --sample 50");
if (options.sample !== undefined && !/^[1-9]\d*$/.test(options.sample)) refuse("--sample must be a number above 0.");
const all = paths.flatMap(mutantsAt);
const mutants = sampleOf(all, Number(options.sample ?? Infinity));

if (options.list) {
  for (const mutant of mutants) console.log(describe(mutant));
} else {
  const tests = [...new Set(mutants.map(({ file }) => file))].flatMap(testsOf);
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "belay-mutate-")));
  process.on("exit", () => {
    endRun();
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
  fs.mkdirSync(join(folder, "tmp"));
  copyProject(join(folder, "project"));
  const limits = await timeLimits(folder, tests);
  const survivors: Mutant[] = [];
  let timeouts = 0;
  for (const [index, mutant] of mutants.entries()) {
    const outcome = await tryMutant(folder, mutant, limits);
    if (outcome === "SURVIVED") survivors.push(mutant);
    if (outcome === "timed out") timeouts++;
    console.log(`${index + 1}/${mutants.length} ${outcome.padEnd(9)} ${describe(mutant)}`);
  }
  console.log(
    `\nTried ${mutants.length} of ${all.length} mutants with seed ${options.seed}: ` +
      `${mutants.length - survivors.length} killed (${timeouts} by timing out), ${survivors.length} survived.`,
  );
  for (const mutant of survivors) console.log(describe(mutant));
  process.exitCode = survivors.length ? 1 : 0;
}
