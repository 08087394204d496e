import { chmodSync, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, inject } from "vitest";
import { Dice } from "../../../soak/dice.ts";
import { type Reply, type Step, say } from "../../../src/testing/index.ts";
import { sandboxTest as test, type World } from "../../support/fake/world.ts";
import { storedRuns } from "../../support/held.ts";
import { sample } from "../../support/sample.ts";

const PATHS = ["a.txt", "b c.txt", "dir/d.txt", "dir/é.bin", "run.sh"];
const TEXTS = ["first\n", "one\r\ntwo", "", "other\n"];

/** Every file on the disk, with its kind and its bytes. */
function filesIn(root: string): Record<string, string> {
  const entries = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => !entry.isDirectory());
  const paths = entries.map(({ parentPath, name }) => relative(root, join(parentPath, name)));
  const describe = (file: string) =>
    lstatSync(file).isSymbolicLink()
      ? `link ${readlinkSync(file)}`
      : `${lstatSync(file).mode & 0o100 ? "x" : "-"} ${readFileSync(file).toString("hex")}`;
  return Object.fromEntries(
    paths.filter((path) => !/^\.git(\/|$)/.test(path)).map((path) => [path, describe(join(root, path))]),
  );
}

function randomCall(dice: Dice, hasShell: boolean) {
  const [path, other] = [dice.pick(PATHS), dice.pick(PATHS)];
  const byte = () => `\\${dice.between(0, 255).toString(8).padStart(3, "0")}`;
  const commands = [
    `rm -f '${path}'`,
    `chmod ${dice.pick(["+x", "-x"])} '${path}'`,
    `mkdir -p dir; printf '\\000${dice.several(1, 9, byte).join("")}' > '${path}'`,
    `mv '${path}' '${other}'`,
    `ln -sfn '${path}' link`,
    "rm -rf dir",
  ];
  if (hasShell && dice.oneIn(2)) return { name: "bash", args: { command: dice.pick(commands) } };
  return dice.pick([
    { name: "write", args: { path, content: dice.pick(TEXTS) } },
    { name: "write", args: { path, content: dice.pick(TEXTS) } },
    { name: "edit", args: { path, edits: [{ oldText: "first", newText: "edited" }] } },
    { name: "read", args: { path } },
  ]);
}

const MODES = ["direct", "sandbox", "worktree"];
const CASES = Array.from({ length: 18 }, (_, seed) => ({ seed, mode: MODES[seed % 3] }));

type Files = ReturnType<typeof filesIn>;

const changed = (from: Files, to: Files) =>
  Object.keys({ ...from, ...to })
    .filter((path) => from[path] !== to[path])
    .sort();

/** Scripts random replies and an answer. Each notes the files that it finds, and which of them it has changed. */
function randomScript(world: World, dice: Dice, mode: string, steps: { found: Files; files: string[] }[]) {
  const root = async () =>
    mode === "direct" ? world.repo.root : (await world.belay("show", "last", "--json")).json.workspace;
  const replies: Reply[] = dice.several(2, inject("exhaustive") ? 5 : 2, () => ({
    calls: dice.several(1, 3, () => randomCall(dice, mode !== "worktree")),
  }));
  // Only a change makes a direct run look at the checkout, which the user has edited.
  replies[0].calls.push({ name: "write", args: { path: "count", content: `${steps.length}` } });
  const noting =
    (reply: Reply, index: number): Step =>
    async () => {
      const found = filesIn(index ? await root() : world.repo.root);
      if (index) steps.at(-1).files = changed(steps.at(-1).found, found);
      steps.push({ found, files: [] });
      return reply;
    };
  return world.script(...[...replies, say("Done.")].map(noting)).task;
}

test.for(sample(CASES, 10))("each step of $mode run $seed comes back byte for byte", async (each, { world, repo }) => {
  const { seed, mode } = each;
  const dice = new Dice(seed);
  repo.write("run.sh", "first\n");
  chmodSync(repo.path("run.sh"), 0o755);
  repo.commit({ "a.txt": "first\n", "dir/d.txt": "first\n" });
  repo.write("b c.txt", "uncommitted\n");
  const steps: { found: Files; files: string[] }[] = [];
  const { json: run } = await world.belay("run", randomScript(world, dice, mode, steps), "--mode", mode, "--json");
  expect(run.status).toBe("completed");
  if (inject("exhaustive") && dice.oneIn(2)) {
    if (dice.oneIn(2)) await world.belay("undo", run.id);
    repo.write("README.md", "the user's, between\n");
    expect((await world.belay("resume", run.id, randomScript(world, dice, mode, steps))).code).toBe(0);
  }
  const { json: log } = await world.belay("log", run.id, "--json");
  expect(log.map(({ files }) => files)).toEqual(steps.map(({ files }) => files));

  repo.write("a.txt", "the user's, later\n");
  const [record, checkout, earlier] = [storedRuns(world)[0], filesIn(repo.root), [...world.model.requests]];
  world.model.on(/Look\./, say("Seen."));
  for (const [at, { found }] of steps.entries()) {
    const { json } = await world.belay("retry", run.id, "--from", `${at + 1}`, "Look.", "--no-apply", "--json");
    expect(filesIn(json.workspace), `step ${at + 1}`).toEqual(found);
    // Its one request goes on from where the original's stood.
    expect(world.model.requests).toHaveLength(earlier.length + at + 1);
    expect(world.model.requests.at(-1).messages.slice(0, -1)).toEqual(earlier[at].messages);
    await world.belay("discard", json.id);
  }
  expect(storedRuns(world).find(({ id }) => id === run.id)).toEqual(record);
  expect(filesIn(repo.root)).toEqual(checkout);
});
