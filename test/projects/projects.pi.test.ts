import { afterAll, beforeAll, describe, test } from "vitest";
import { bash, call, type ModelRequest, say } from "../../src/testing/index.ts";
import { delegate } from "../support/world.ts";
import { type Digest, differences } from "./digest.ts";
import type { Files } from "./ecosystem.ts";
import { ECOSYSTEMS } from "./ecosystems/index.ts";
import { Machine } from "./machine.ts";
import { type Case, casesOf, runsAsOtherUser } from "./matrix.ts";
import { Project } from "./project.ts";

const writes = (files: Files) => Object.entries(files).map(([path, content]) => call("write", { path, content }));
const lastResult = (requests: ModelRequest[]) => requests.at(-1).messages.at(-1).text;
const verifyOf = ({ run }) => run.evidence.findLast(({ check }) => check === "verify");
const codesOf = ({ run }) => run.warnings.map(({ code }) => code);
/** Belay keeps no output of a `verify` that passes, so this one passes only if the named test ran. */
const requiring = (testName: string, command: string) =>
  `output=$(exec 2>&1; ${command}); code=$?; echo "$output"; test $code = 0 && echo "$output" | grep -q ${testName}`;
const inCheckout = (paths: string[]) => paths.map((path) => `repo/${path}`).sort();

/**
 * The changes to the user's files that count against Belay. A sandbox may change nothing. An unconfined `verify` may
 * write in the home folder as the user's own commands do, but in the mount view not to the caches.
 */
function changes({ ecosystem }: Project, { view, mode }: Case, before: Digest, after: Digest) {
  const isCache = (path: string) => ecosystem.caches.some((cache) => path.startsWith(`home/${cache}/`));
  const counts = (path: string) =>
    !path.startsWith("home/") || mode === "sandbox" || (view === "mount" && isCache(path));
  return differences(before, after).filter(counts);
}

async function judgesEdits(project: Project, at: Case, expect) {
  const { source, failure, coldBuild, feature, test: verify } = project.ecosystem;
  const { view, mode } = at;
  project.settings({ workspaceView: view, repairs: 0 });
  const breaks = call("edit", { path: source, edits: [{ oldText: " + ", newText: " - " }] });
  const breaker = project.script(breaks, ...(mode === "sandbox" ? [bash(verify)] : []), say("Changed."));
  // A name of its own, so that nothing left from an earlier case can pass for this test.
  const testName = `doubles_${view}_${mode}`;
  const improver = project.script(...writes(feature(testName)), say("Added."));
  const before = project.digest();
  let afterRefusal: Digest;

  const pi = await project.pi([
    delegate({ task: breaker.task, mode, verify }),
    () => {
      afterRefusal = project.digest();
      return delegate({ task: improver.task, mode, verify: requiring(testName, verify) });
    },
  ]);

  const [broken, good] = pi.results;
  const refused = { status: "failed", reason: "verify", changes: { state: "held", files: [source] } };
  expect(broken.run, broken.text).toMatchObject(refused);
  expect(verifyOf(broken).detail).toMatch(failure);
  if (mode === "sandbox") expect(lastResult(breaker.requests)).toMatch(failure);
  if (coldBuild) expect(`${verifyOf(broken).detail}\n${lastResult(breaker.requests)}`).not.toMatch(coldBuild);
  expect(changes(project, at, before, afterRefusal)).toEqual([]);

  expect(good.run, good.text).toMatchObject({ status: "completed", changes: { state: "applied" } });
  expect(verifyOf(good)).toMatchObject({ ok: true });
  // This `verify` asks for the new test by name, so it does pass only with that.
  expect(
    codesOf(good).filter((code) => code !== "tests-changed"),
    good.text,
  ).toEqual([]);
  expect(changes(project, at, before, project.digest())).toEqual(inCheckout(Object.keys(feature(testName))));
}

async function addsPackage(project: Project, at: Case, expect) {
  const { registry, ecosystem } = project;
  const { command, manifests, use } = ecosystem.install;
  project.settings({ workspaceView: at.view, repairs: 0, sandbox: { network: [registry.host] } });
  const testName = `uses_extra_${at.view}`;
  const adds = bash(`${command(registry)} && echo "exit $?"`);
  // Being able to install must not cost a child the user's build.
  const first = ecosystem.coldBuild ? [bash(`${ecosystem.test} && echo "exit $?"`)] : [];
  const child = project.script(...first, ...writes(use(testName)), adds, say("Added."));
  const before = project.digest();
  registry.served.length = 0;

  const result = await project.delegate({
    task: child.task,
    mode: "sandbox",
    verify: requiring(testName, ecosystem.test),
  });

  expect(result.run, result.text).toBeDefined();
  if (ecosystem.coldBuild) {
    expect(lastResult(child.requests.slice(0, 2))).toContain("exit 0");
    expect(lastResult(child.requests.slice(0, 2))).not.toMatch(ecosystem.coldBuild);
  }
  expect(lastResult(child.requests)).toContain("exit 0");
  expect(registry.served.join("\n")).toMatch(/extra.*\.(whl|tgz|crate|zip|jar)$/m);
  expect(result.run, result.text).toMatchObject({ status: "completed", changes: { state: "applied" } });
  expect(verifyOf(result)).toMatchObject({ ok: true });
  expect(codesOf(result), result.text).toContain("install-needed");
  expect(codesOf(result), result.text).not.toContain("verify-blind");
  const landed = inCheckout([...manifests, ...Object.keys(use(testName))]);
  expect(changes(project, at, before, project.digest())).toEqual(landed);
}

let machine: Machine;
beforeAll(() => {
  machine = new Machine();
});
afterAll(() => machine.remove());

for (const [index, ecosystem] of ECOSYSTEMS.entries()) {
  const isOtherUser = runsAsOtherUser(index);

  // Two projects at a time. The cases of one project take turns in its checkout.
  describe(`${ecosystem.name}${isOtherUser ? " (not root)" : ""}`, { concurrent: true }, () => {
    let project: Project;
    beforeAll(async () => {
      project = await Project.create(machine, ecosystem, isOtherUser);
      await project.setUp();
    });
    afterAll(() => project?.remove());

    for (const at of casesOf(ecosystem, index)) {
      const claim = at.installs ? "a package can be added" : "a breaking edit is refused and a good one lands";
      test(`${at.view} ${at.mode}: ${claim}`, { concurrent: false }, async ({ expect }) => {
        await project.warm();
        await (at.installs ? addsPackage : judgesEdits)(project, at, expect);
      });
    }
  });
}
