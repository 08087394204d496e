// exFAT ignores the case of names, as the disks of macOS and Windows do, and gives all files one mode.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect } from "vitest";
import { Store } from "../../src/store/store.ts";
import { bash } from "../../src/testing/index.ts";
import { Project } from "../../src/work/project.ts";
import { delegateSteps, LANDED, runChild, write } from "../support/child-run.ts";
import { shown, succeeds } from "../support/edits.ts";
import { test, type World } from "../support/fake/world.ts";
import { Folder } from "../support/folder.ts";
import { actOn, heldWork } from "../support/held-work.ts";
import { listing } from "../support/listing.ts";
import { onEachStep } from "../support/steps.js";
import { test as realTest } from "../support/world.ts";
import { mountExfat } from "./exfat.ts";
import { skipAloud } from "./needs.ts";

const disks = { executable: mountExfat("umask=0"), plain: mountExfat("fmask=133") };
afterAll(() => {
  for (const disk of Object.values(disks)) disk.remove();
});
beforeEach(({ task, skip }) => {
  const problem = disks.executable.problem ?? disks.plain.problem;
  if (problem) skipAloud({ task, skip }, problem);
});

const folderOn = (world: World, disk = disks.executable) => new Folder(mkdtempSync(join(disk.folder, "t-")), world.env);

function checkoutOn(world: World, disk = disks.executable) {
  const repo = folderOn(world, disk);
  repo.git("init", "--quiet");
  repo.commit({ "button.tsx": "button\n", "Parts/a.txt": "a\n", "run.sh": "true\n", ".gitignore": "*.log\n" });
  return repo;
}

async function held(world: World, repo: Folder, script: string) {
  const store = new Store(world.agent.root);
  const { id } = await heldWork(store, repo.root, (cwd) => execFileSync("sh", ["-ec", script], { cwd }));
  return { id, store, act: (action: string) => actOn(store, id, action) };
}

const namesIn = ({ root }: Folder) => readdirSync(root).filter((name) => !name.startsWith(".git"));
// By way of another name, since `mv` takes `parts` for a folder to move `Parts` into.
const RENAMES = "mv button.tsx Button.tsx; mv Parts t; mv t parts";

describe.for(["direct", "sandbox"])("a %s child", (kind) => {
  const task = kind === "direct" ? {} : { mode: kind, verify: "true" };

  test.for(["executable", "plain"])("edits, adds and is undone where all files are %s", async (files, { world }) => {
    const repo = checkoutOn(world, disks[files]);
    const old = listing(repo.root);
    const steps = [
      write("written.txt"),
      write("written.txt", "again\n"),
      bash("echo more >> button.tsx; echo new > made.txt; echo new > tool; chmod +x tool; chmod -x run.sh"),
    ];
    const { run, text } = await delegateSteps(world, steps, task, { cwd: repo.root });
    expect(run, text).toMatchObject(LANDED);
    expect(run.changes.files).toEqual(["button.tsx", "made.txt", "tool", "written.txt"]);
    expect(repo.read("button.tsx")).toBe("button\nmore\n");
    await succeeds(world, "undo", run.id);
    expect(listing(repo.root)).toEqual(old);
  });

  test("changes only the case of a file and a folder, which is undone and applied again", async ({ world }) => {
    const repo = checkoutOn(world);
    const old = listing(repo.root);
    const { run, text } = await delegateSteps(world, [bash(RENAMES)], task, { cwd: repo.root });
    expect(run, text).toMatchObject(LANDED);
    expect(run.changes.files).toEqual(["Button.tsx", "Parts/a.txt", "button.tsx", "parts/a.txt"]);
    const renamed = listing(repo.root);
    expect(Object.keys(renamed).sort()).toEqual([".gitignore", "Button.tsx", "parts/", "parts/a.txt", "run.sh"]);
    expect((await shown(world, run.id)).warnings).toEqual([]);
    await succeeds(world, "undo", run.id);
    expect(listing(repo.root)).toEqual(old);
    expect((await shown(world, run.id)).warnings).toEqual([]);
    await succeeds(world, "apply", run.id);
    expect(listing(repo.root)).toEqual(renamed);
  });
});

test("a rename of case that is cut at any step loses no file", async ({ world }) => {
  const repo = checkoutOn(world);
  const old = listing(repo.root);
  const { store, act } = await held(world, repo, `${RENAMES}; echo new > zebra`);
  let cuts = 0;
  for (let isCut = true; isCut; cuts++) {
    isCut = false;
    const stop = onEachStep((step) => {
      isCut ||= step > cuts;
      if (isCut) throw new Error("Died.");
    }, repo.root);
    await act("apply").finally(stop);
    await new Project(store, repo.root).exclusively(async () => {});
    if (namesIn(repo).includes("zebra")) break;
    expect(listing(repo.root), `cut after ${cuts} steps`).toEqual(old);
  }
  expect(cuts).toBeGreaterThan(8);
  expect(namesIn(repo).sort()).toEqual(["Button.tsx", "parts", "run.sh", "zebra"]);
});

test.for([
  ["cp button.tsx Button.tsx", "button.tsx"],
  ["mkdir parts; echo b > parts/b.txt", "Parts"],
])("two names that differ only in case are refused with the cause: %s", async ([script, twin], { world }) => {
  const repo = checkoutOn(world);
  const old = listing(repo.root);
  const { act } = await held(world, repo, script);
  expect(JSON.stringify(await act("apply"))).toContain(`${twin} is in its place, as this disk ignores case`);
  expect(listing(repo.root)).toEqual(old);
});

test("ignore rules match in any case, as the user's git has them", async ({ world }) => {
  const repo = checkoutOn(world);
  repo.write("SECRET.LOG", "hush");
  const project = new Project(new Store(world.agent.root), repo.root);
  const { tree } = await project.exclusively(() => project.snapshot());
  expect([...(await project.repo.files(tree)).keys()].sort()).toEqual(repo.git("ls-files").trim().split("\n"));
});

test("a workspace on exFAT lands a rename of case, and changes no mode in the checkout", async ({ world, repo }) => {
  world.settings({ workspaceDir: folderOn(world).root });
  repo.commit({ "button.tsx": "button\n", "other.txt": "other\n" });
  const steps = [bash("mv button.tsx Button.tsx"), write("README.md"), write("README.md", "again\n")];
  const { run, text } = await delegateSteps(world, steps, { mode: "sandbox" });
  expect(run, text).toMatchObject({ changes: { state: "applied", files: ["Button.tsx", "README.md", "button.tsx"] } });
  expect(namesIn(repo).map((name) => statSync(repo.path(name)).mode & 0o111)).toEqual([0, 0, 0]);
});

realTest("with Pi's own folder on exFAT too, a rename and an edit land and are undone", async ({ world }) => {
  const [repo, agent] = [checkoutOn(world), folderOn(world)];
  const old = listing(repo.root);
  cpSync(world.agent.root, agent.root, { recursive: true });
  world.env.PI_CODING_AGENT_DIR = agent.root;
  const steps = [bash("mv button.tsx Button.tsx; echo more >> run.sh"), write("new.txt")];
  const { run } = await runChild(world, steps, { mode: "sandbox", verify: "test -x run.sh" }, { cwd: repo.root });
  expect(run).toMatchObject(LANDED);
  expect(namesIn(repo).sort()).toEqual(["Button.tsx", "Parts", "new.txt", "run.sh"]);
  await succeeds(world, "undo", run.id);
  expect(listing(repo.root)).toEqual(old);
});
