import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { expect, inject } from "vitest";
import { recoverCrashed } from "../../src/runs/recovery.ts";
import { Lease } from "../../src/store/lease.ts";
import { Store } from "../../src/store/store.ts";
import { bash, say } from "../../src/testing/index.ts";
import { actOn, heldWork } from "../support/held-work.ts";
import { listing } from "../support/listing.ts";
import { onEachStep } from "../support/steps.js";
import { delegate, test, type World } from "../support/world.ts";

/** `npm run test:crash` tries every step. `npm test` tries every seventh, and CRASH_SEED chooses which. */
const STRIDE = inject("exhaustive") ? 1 : 7;
const FIRST = 1 + (Number(process.env.CRASH_SEED ?? 3) % STRIDE);

const PRELOAD = new URL("../support/steps.js", import.meta.url).href;
const START =
  "mkdir -p in/folder; echo old > edited; echo x > in/folder/x; echo f > file; chmod 600 file; chmod 700 in/folder";
const WORK = "echo new > edited; rm -r in/folder file; echo now > in/folder; mkdir file; ln -s ../edited file/link";
const USERS = "the user's edit\n";
const ACTIONS = ["apply", "undo"] as const;

const sh = (script: string, cwd: string) => void execFileSync("sh", ["-ec", script], { cwd });
const killAt = (step: number, under = "") => ({
  env: { NODE_OPTIONS: `--import=${PRELOAD}`, KILL_AT_STEP: String(step), STEPS_UNDER: under },
});

/** A run that is ready for `action`, and the means to try that again and again. */
async function prepare(world: World, action: (typeof ACTIONS)[number]) {
  const { root } = world.repo;
  const store = new Store(world.agent.root);
  sh(`rm -r .git; ${START}`, root);
  const { id, workspace } = await heldWork(store, root, (folder) => sh(WORK, folder));
  workspace.remove();
  const trees = [listing(root)];
  await actOn(store, id, "apply");
  trees.push(listing(root));
  if (action === "apply") {
    await actOn(store, id, "undo");
    const record = store.read(id);
    new Lease(store, record).commit({ ...record.changes, state: "held" });
  }
  const [old, next] = action === "apply" ? trees : trees.toReversed();
  const states = action === "apply" ? { old: "held", new: "applied" } : { old: "applied", new: "undone" };
  const places = `repo home/.pi/agent/belay`;
  const act = () => actOn(store, id, action);
  const stage = {
    store,
    id,
    old,
    act,
    keep: () => sh(`tar cf kept.tar ${places}`, world.root),
    reset: () => sh(`rm -rf ${places}; tar xpf kept.tar`, world.root),
    killed: async (step: number, under = "", args = [action, id]) =>
      (await world.startBelay(args, killAt(step, under)).exited).signal === "SIGKILL",
    start: async () => expect((await recoverCrashed(store)).problems).toEqual([]),
    /** Checks that the tree is whole, that the run says so, and that the work is still there. Returns the side. */
    async whole(at: string) {
      const side = isDeepStrictEqual(listing(root), next) ? "new" : "old";
      expect(listing(root), at).toEqual(side === "new" ? next : old);
      expect(store.read(id).changes.state, at).toBe(states[side]);
      if (side === "old") expect(await act(), at).toMatchObject({ ok: true });
      expect(listing(root), at).toEqual(next);
      return side;
    },
    /** Kills the action once it has changed every file, but has not yet called the write whole. */
    async cutLate() {
      let last = 0;
      const stop = onEachStep((step, call, [from]) => {
        if (call === "writeFile" && String(from).includes("write.json")) last = step;
      });
      await act().finally(stop);
      stage.reset();
      expect(await stage.killed(last)).toBe(true);
      expect(world.repo.read("edited")).toBe(action === "apply" ? "new\n" : "old\n");
    },
  };
  stage.keep();
  return stage;
}

/** Runs `act`, with `happen` before its nth step. Undefined if it has fewer steps. */
async function during<T>(nth: number, happen: (call: string, args) => void, act: () => Promise<T>, under = "") {
  let reached = false;
  const stop = onEachStep((step, call, args) => {
    if (step !== nth) return;
    reached = true;
    happen(call, args);
  }, under);
  const result = await act().finally(stop);
  return reached ? result : undefined;
}

const staging = (world: World) => readdirSync(world.repo.root).filter((name) => name.startsWith(".belay"));

test.for(ACTIONS)("%s, killed at any step, leaves the tree wholly old or wholly new", async (action, { world }) => {
  const stage = await prepare(world, action);
  const sides = [];
  for (let step = FIRST; await stage.killed(step); step += STRIDE) {
    await stage.start();
    sides.push(await stage.whole(`step ${step}`));
    stage.reset();
  }
  // Few steps follow the one that makes the write whole, so a sample may miss them all.
  expect(sides.join(" ")).toMatch(STRIDE === 1 ? /^(old ){20,}new( new)+$/ : /^old( old)+( new)*$/);
});

test.for(["kept", "cleaned away"])(
  "a recovery can be killed at any step, with the staged files %s",
  async (staged, { world }) => {
    const stage = await prepare(world, "apply");
    await stage.cutLate();
    if (staged !== "kept") rmSync(world.repo.path(staging(world)[0]), { recursive: true });
    stage.keep();
    let step = FIRST;
    for (; await stage.killed(step, staged === "kept" ? "" : world.repo.root, ["ls"]); step += STRIDE) {
      await stage.start();
      expect(await stage.whole(`step ${step}`)).toBe("old");
      stage.reset();
    }
    expect(step).toBeGreaterThan(10);
    expect(await stage.whole("no kill")).toBe("old");
  },
);

test.for(STRIDE === 1 ? [6, 12, 18] : [12])(
  "a landing in Pi, killed at step %i in the tree, is put back and still applies",
  async (step, { world, repo }) => {
    sh(START, repo.root);
    const old = listing(repo.root);
    const { task } = world.script(bash(WORK), say("Done."));
    const pi = world.startPi([delegate({ task, mode: "sandbox" })], killAt(step, `${repo.root}/`));
    expect((await pi.exited).signal, pi.stdout).toBe("SIGKILL");
    expect(listing(repo.root)).not.toEqual(old);

    await world.pi([]);
    expect(listing(repo.root)).toEqual(old);
    const [run] = (await world.belay("ls", "--json")).json;
    expect(run).toMatchObject({ status: "paused", changes: { state: "held" } });
    expect((await world.belay("apply", run.id)).code).toBe(0);
    expect(["file/link", "in/folder"].map((path) => repo.read(path))).toEqual(["new\n", "now\n"]);
  },
);

test.for(["edited", "in/folder", "file/theirs"])(
  "an edit of %s after a crash is kept, and the run names it",
  async (path, { world, repo }) => {
    const stage = await prepare(world, "apply");
    await stage.cutLate();
    repo.write(path, USERS);
    await stage.start();
    expect(repo.read(path)).toBe(USERS);
    expect(repo.read("edited")).toBe(path === "edited" ? USERS : "old\n");
    expect(staging(world)).toEqual([]);
    expect(stage.store.read(stage.id)).toMatchObject({
      changes: { state: "held" },
      notes: [expect.stringContaining(`edited since: ${path.replace("/theirs", "")}`)],
    });
  },
);

test.for([...ACTIONS, "recovery"] as const)(
  "a user's edit at any step of %s survives",
  async (action, { world, repo }) => {
    const stage = await prepare(world, action === "undo" ? "undo" : "apply");
    if (action === "recovery") await stage.cutLate().then(stage.keep);
    const act = async () => (action === "recovery" ? stage.start().then(() => ({ ok: false })) : stage.act());
    for (let step = FIRST; ; step += STRIDE) {
      const done = await during(step, () => repo.write("edited", USERS), act, repo.root);
      if (!done) return expect(step).toBeGreaterThan(8);
      expect(repo.read("edited"), `step ${step}`).toBe(USERS);
      expect(staging(world)).toEqual([]);
      if (!done.ok) expect({ ...listing(repo.root), edited: "" }, `step ${step}`).toEqual({ ...stage.old, edited: "" });
      stage.reset();
    }
  },
);

test.for(ACTIONS)(
  "a full disk at any step of %s changes nothing, unless the write is whole already",
  async (action, { world }) => {
    const stage = await prepare(world, action);
    const { after } = stage.store.read(stage.id).changes.commits;
    const fill = (call: string, [file]) => {
      if (["rm", "rmdir", "unlink"].includes(call)) return;
      // A full disk still has room for an empty file.
      if (call === "writeFile" && !existsSync(file)) writeFileSync(file, "");
      throw Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC" });
    };
    const act = () => stage.act().catch(({ message }) => ({ ok: false, message }));
    let failures = 0;
    for (let step = FIRST; ; step += STRIDE) {
      const done = await during(step, fill, act);
      if (!done) return expect(failures).toBeGreaterThanOrEqual(Math.floor(16 / STRIDE));
      const at = `step ${step}: ${done.message}`;
      expect(await stage.whole(at), at).toBe(done.ok ? "new" : "old");
      if (!done.ok) {
        failures++;
        expect(done.message, at).toMatch(new RegExp(`ENOSPC.*commit ${after} of ${stage.store.folder}`));
      }
      stage.reset();
    }
  },
);

test("a read-only file stops a landing before it starts, and the message says where the work is", async ({
  world,
  repo,
}) => {
  const stage = await prepare(world, "apply");
  const { mode } = statSync(repo.path("edited"));
  chmodSync(repo.path("edited"), 0o444);
  const before = listing(repo.root, { times: true });
  const { code, stderr } = await world.belay("apply", stage.id);
  expect(code).toBe(1);
  expect(stderr).toContain("edited is read-only");
  expect(listing(repo.root, { times: true })).toEqual(before);
  const [, commit, folder] = stderr.match(/commit (\w+) of (.*);/);
  expect(repo.git(`--git-dir=${folder}`, "show", `${commit}:edited`)).toBe("new\n");
  chmodSync(repo.path("edited"), mode);
  expect(await stage.whole("writable again")).toBe("old");
});
