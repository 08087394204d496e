import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { delegateSteps, LANDED, runChild, write } from "../support/child-run.ts";
import { sh, shown, succeeds, warningOf } from "../support/edits.ts";
import { test, type World } from "../support/fake/world.ts";
import { after } from "../support/held.ts";

const HELD = { status: "completed", changes: { state: "held" } };

/** The branches `main` and `other` have each changed README.md. */
const diverge = (world: World) =>
  sh(
    world,
    "git checkout -qb other; echo other > README.md; git commit -qam Other; git checkout -q main; echo main > README.md; git commit -qam Main",
  );

test.for([
  ["a branch that lacks the start", "git checkout -q other", /on other/, "git checkout -q main"],
  ["a rebase", "! git rebase other", /rebase/, "git rebase --abort"],
  ["a merge", "! git merge other", /merge/, "git merge --abort"],
  ["a cherry-pick", "! git cherry-pick other", /cherry-pick/, "git cherry-pick --abort"],
  ["a bisect", "git bisect start", /bisect/, "git bisect reset"],
] as const)("a landing is held by %s", async ([, command, text, back], { world, repo }) => {
  diverge(world);
  const { task } = world.script(
    write("first"),
    write("f"),
    after(() => sh(world, `${command} >&2; :`), write("g")),
    say("Wrote."),
  );
  const { code, json } = await world.belay("run", task, "--mode", "worktree", "--json");
  expect([code, json, repo.has("f")]).toMatchObject([1, HELD, false]);
  expect(warningOf(json, "branch-changed")).toMatch(text);

  sh(world, back);
  expect((await shown(world, json.id)).warnings).toEqual([]);
  expect((await world.belay("apply", json.id, "--json")).json).toMatchObject({ ...LANDED, warnings: [] });
});

test("a branch that changes during verify holds the landing, and apply lands it on request", async ({
  world,
  repo,
}) => {
  diverge(world);
  const verify = `cat f; env -u GIT_DIR git -C '${world.root}/alias' checkout -q other`;
  world.settings({ workspaceView: "copy" });
  sh(world, "ln -s repo ../alias");
  const { run } = await runChild(world, [write("f")], { mode: "worktree", verify });
  expect([run, repo.has("f")]).toMatchObject([{ ...HELD, evidence: [{ check: "verify", ok: true }] }, false]);

  const { code, json } = await world.belay("apply", run.id, "--no-verify", "--json");
  expect([code, json, repo.has("f")]).toMatchObject([0, LANDED, true]);
  expect(warningOf(json, "branch-changed")).toMatch(/on other/);
  expect((await world.belay("undo", run.id, "--json")).json.warnings).toEqual([]);
});

test("held work is still verified", async ({ world }) => {
  diverge(world);
  world.settings({ repairs: 0 });
  const steps = [write("f"), after(() => sh(world, "git checkout -q other"), write("g"))];
  const { run } = await delegateSteps(world, steps, { mode: "worktree", verify: "false" });
  expect(run).toMatchObject({ status: "failed", reason: "verify" });
});

test.for([
  ["a new branch from the start", "true", "git checkout -qb feature", true],
  ["a commit on the same branch", "true", "git commit -q --allow-empty -m More", false],
  ["a merge that was under way at the start", "! git merge other", "true", true],
  ["a rebase that has ended", "true", "git rebase -q -X theirs other", false],
] as const)("a landing is not held by %s", async ([, before, meanwhile, warns], { world }) => {
  diverge(world);
  sh(world, `${before} >&2; git pack-refs --all`);
  const { run } = await delegateSteps(world, [write("f"), after(() => sh(world, meanwhile), write("g"))], {
    mode: "worktree",
  });
  expect(run).toMatchObject(LANDED);
  expect(warningOf(run, "branch-changed") !== undefined).toBe(warns);
});

test("a workflow's apply is held too", async ({ world, repo }) => {
  diverge(world);
  const { task } = world.script(
    after(() => sh(world, "git checkout -q other"), write("f")),
    say("Wrote."),
  );
  const body = `(await apply(await run(${JSON.stringify(task)}, { mode: "worktree", apply: false }))).changes.state`;
  world.agent.write("workflows/land.mjs", `export default async ({ run, apply }) => ${body};`);
  expect([(await world.belay("workflow", "run", "land")).stdout, repo.has("f")]).toEqual(["held\n", false]);
});

test.for([
  ["commits", "echo child > f; git add f; git commit -qm Child; git commit -q --allow-empty -m More"],
  ["resets", "git reset -q --hard HEAD~1"],
  ["switches branch", "git checkout -q other"],
  ["deletes a branch", "git branch -qD other"],
  ["stashes", "echo child > README.md; git stash -q"],
  ["drops a stash", "git stash drop -q"],
])("a direct child that %s is reported, with the way back", async ([, command], { world }) => {
  diverge(world);
  sh(world, "echo mine > README.md; git stash -q");
  const refs = () => sh(world, "git symbolic-ref HEAD; git for-each-ref refs/heads; git stash list --format=%H");
  const before = refs();
  const { run } = await delegateSteps(
    world,
    command.split("; ").map((part) => bash(part)),
    {},
  );
  const text = warningOf(run, "refs-moved");
  const wayBack = /`(.+)`/.exec(text)?.[1];
  expect(wayBack, text).toBeDefined();

  const undone = await world.belay("undo", run.id);
  expect(undone.stdout + undone.stderr).toContain(wayBack);
  sh(world, `git checkout -q .; ${wayBack}`);
  expect(refs()).toBe(before);
  expect(warningOf(await shown(world, run.id), "refs-moved")).toBeUndefined();
});

test("refs that end where they began, or that the user moves between commands, are not reported", async ({ world }) => {
  diverge(world);
  const userCommits = () => sh(world, "git commit -q --allow-empty -m Mine");
  const steps = [
    bash("git checkout -q other"),
    bash("git checkout -q main"),
    write("f"),
    after(userCommits, bash("true")),
  ];
  const { run } = await delegateSteps(world, steps, {});
  expect(run.warnings).toEqual([]);
  await succeeds(world, "undo", run.id);
});
