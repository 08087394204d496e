// Git 3.0 is to make new repositories with reftable and SHA-256. A wrapper gives a recent git those defaults.
import { spawnSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { checkRemoteStore, remoteStoreOf } from "../../src/drivers/remote/remote-store.ts";
import { readHead, readPosition, readRefs } from "../../src/git/refs.ts";
import { ELSEWHERE } from "../../src/rules/refs.ts";
import { Store } from "../../src/store/store.ts";
import { bash } from "../../src/testing/index.ts";
import { shellWord } from "../../src/text/plain.ts";
import { Project } from "../../src/work/project.ts";
import { delegateSteps, LANDED, runChild, write } from "../support/child-run.ts";
import { sh, succeeds, warningOf } from "../support/edits.ts";
import { test, type World } from "../support/fake/world.ts";
import { listing } from "../support/listing.ts";
import { test as realTest } from "../support/world.ts";
import { skipAloud } from "./needs.ts";

const GIT = process.env.NEW_GIT ?? spawnSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).stdout.trim();
const hasReftable = /ref-format/.test(spawnSync(GIT, ["init", "-h"], { encoding: "utf8" }).stdout ?? "");

/** Puts that git on the `PATH`, and makes the world's repository again with it. */
function useNewGit(world: World, context: Parameters<typeof skipAloud>[0]) {
  if (!hasReftable && process.env.NEW_GIT) throw new Error(`NEW_GIT is ${GIT}, which is not git 2.45 or later.`);
  if (!hasReftable) skipAloud(context, `${GIT} has no reftable. Set NEW_GIT to the path of git 2.45 or later.`);
  const defaults = `GIT_DEFAULT_REF_FORMAT=\${GIT_DEFAULT_REF_FORMAT:-reftable} GIT_DEFAULT_HASH=\${GIT_DEFAULT_HASH:-sha256}`;
  const wrapper = world.folder("bin").write("git", `#!/bin/sh\n${defaults} exec ${shellWord(GIT)} "$@"\n`);
  chmodSync(wrapper, 0o755);
  // A sandbox shows nothing in /tmp but the folders on the PATH, and this git needs the libraries beside its own.
  world.env.PATH = [dirname(wrapper), dirname(dirname(GIT)), world.env.PATH].join(delimiter);
  vi.stubEnv("PATH", world.env.PATH);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { repo } = world;
  rmSync(repo.path(".git"), { recursive: true });
  repo.git("init", "--quiet", "--initial-branch=main");
  repo.commit();
  expect(repo.git("rev-parse", "--show-ref-format", "--show-object-format")).toBe("reftable\nsha256\n");
  return { repo, head: repo.git("rev-parse", "HEAD").trim() };
}

realTest("a sandboxed child sees the history, lands, and is undone", async ({ world, task, skip }) => {
  const { repo, head } = useNewGit(world, { task, skip });
  const old = listing(repo.root);
  const steps = [bash("git log --format=%H%d"), write("README.md"), write("new.txt")];
  const { run, answers } = await runChild(world, steps, { mode: "sandbox", verify: "git cat-file -e main" });
  expect([run, answers[0]]).toMatchObject([LANDED, `${head} (HEAD -> main)`]);
  await succeeds(world, "undo", run.id);
  expect(listing(repo.root)).toEqual(old);
});

test("a direct child's commit is reported, and its files are undone", async ({ world, task, skip }) => {
  const { repo } = useNewGit(world, { task, skip });
  sh(world, ":");
  const { run } = await delegateSteps(world, [write("new.txt"), bash("git add -A; git commit -qm New")], {});
  expect(warningOf(run, "refs-moved")).toContain("main");
  await succeeds(world, "undo", run.id);
  expect(repo.has("new.txt")).toBe(false);
});

test("a run's changes can be committed", async ({ world, task, skip }) => {
  const { repo } = useNewGit(world, { task, skip });
  sh(world, ":");
  const { run } = await delegateSteps(world, [write("new.txt")], { mode: "worktree" });
  await succeeds(world, "commit", run.id);
  expect([repo.git("show", "HEAD:new.txt"), repo.git("status", "--short")]).toEqual(["child\n", ""]);
});

test("Belay's own repository keeps its refs in files", async ({ world, task, skip }) => {
  const { repo } = useNewGit(world, { task, skip });
  const project = new Project(new Store(world.agent.root), repo.root);
  await project.repo.create();
  // A lock that a crash has left on a ref is removed by its file's name.
  expect(String(await project.repo.git(["rev-parse", "--show-ref-format"]))).toBe("files\n");
});

test("the head, the stash and another worktree's branch are read", async ({ world, task, skip }) => {
  const { repo, head } = useNewGit(world, { task, skip });
  const stash = sh(world, "git worktree add -q -b side ../side; echo x > README.md; git stash -q; git rev-parse stash");
  expect(await readRefs(repo.root)).toEqual({
    HEAD: "refs/heads/main",
    "refs/heads/main": head,
    "refs/heads/side": ELSEWHERE,
    [`stash ${stash.trim()}`]: stash.trim(),
  });
  expect([repo.root, world.folder("side").root].map(readHead)).toEqual(["refs/heads/main", "refs/heads/side"]);
  repo.git("switch", "--quiet", "--detach");
  expect(readHead(repo.root)).toBe(head);
});

test.for(["cherry-pick", "revert"])("a %s that is under way is noticed", async (name, { world, task, skip }) => {
  const { repo } = useNewGit(world, { task, skip });
  for (const text of ["one\n", "two\n", "three\n"]) repo.commit({ "README.md": text });
  expect((await readPosition(repo.root)).operation).toBeUndefined();
  sh(world, `! git ${name} HEAD~2`);
  expect((await readPosition(repo.root)).operation).toMatchObject({ name });
  const { answers } = await delegateSteps(world, [bash("git status")], { mode: "sandbox" });
  expect(answers[0]).toContain(`You are currently ${name}ing`);
});

test("a git remote with SHA-256 is refused with the way out", async ({ world, task, skip }) => {
  const { repo } = useNewGit(world, { task, skip });
  const own = new Project(new Store(world.agent.root), repo.root).repo;
  await own.create();
  const [commit] = await own.commit([{ message: "A run" }]);
  const push = async (name: string, ...options: string[]) => {
    const depot = world.folder(name);
    depot.git("init", "--quiet", "--bare", ...options);
    await checkRemoteStore(depot.root, repo.root);
    const store = remoteStoreOf(own, depot.root, name);
    await store.put("run", commit);
    return store.fetch("run");
  };
  await expect(push("new")).rejects.toThrow("git init --bare --object-format=sha1");
  expect(await push("old", "--object-format=sha1")).toBe(commit);
});
