import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { withLock } from "../../src/base/lock.ts";
import { IdleChildren } from "../../src/drivers/local/idle-children.ts";
import { VERBS } from "../../src/runs/verbs/table.ts";
import { Store } from "../../src/store/store.ts";
import { call, say, silence } from "../../src/testing/index.ts";
import { folderOf } from "../../src/work/project.ts";
import { write } from "../support/child-run.ts";
import { SURFACES } from "../support/fake/surfaces.ts";
import { inBackground, manage, test, type World } from "../support/fake/world.ts";
import { after, held, textIn } from "../support/held.ts";

const HELD = { mode: "worktree", apply: false };

async function openPi(world: World) {
  world.model.on(/^Report from Belay/, say("Noted."));
  const pi = world.startTui();
  await pi.request({ type: "get_state" });
  return pi;
}

function stateOf(world: World, id: string) {
  const { status, changes } = new Store(world.agent.root).read(id);
  return `${status} ${changes.state}`;
}

test.for(Object.keys(SURFACES))("every verb does the same through the %s", async (name, { world, repo }) => {
  const [first, other] = [held(write("a.txt")), held(write("b.txt"))];
  const steered = world.model.on(/Go left/, silence());
  world.model.on(/side question/, say("Because."));
  world.model.on(/Go on with your task/, say("Finished."));
  const pi = await openPi(world);
  const surface = SURFACES[name](world, pi);
  const tried = new Set<string>();
  const act = async (action: string, id: string, shows: RegExp, state: string, message?: string) => {
    tried.add(action);
    await surface.act(action, id, shows, message);
    await expect.poll(() => stateOf(world, id), { message: action }).toBe(state);
  };

  const { id } = await pi.api().launch({ task: world.script(first.step).task, ...HELD });
  await first.asked;
  await act("status", id, /running/, "running none");
  await act("steer", id, /next turn/, "running none", "Go left");
  first.release();
  await expect.poll(() => steered.length).toBe(1);
  await act("pause", id, /paused/, "paused held");
  await act("diff", id, /\+child/, "paused held");
  await act("ask", id, /Because\./, "paused held", "Why?");
  await act("resume", id, /completed|Resumed/, "completed held");
  await act("apply", id, /are applied/, "completed applied");
  expect(repo.read("a.txt")).toBe("child\n");
  await act("undo", id, /are undone/, "completed undone");

  const second = await pi.api().launch({ task: world.script(other.step, say("Done.")).task, ...HELD });
  await other.asked;
  const waiting = act("wait", second.id, /completed/, "completed held");
  // A wait that did not wait would have said "running" by the time that this has.
  expect((await world.belay("wait", second.id, "--timeout", "150")).stderr).toMatch(/running/);
  other.release();
  await waiting;
  await act("discard", second.id, /are discarded/, "completed discarded");
  await act("stop", second.id, /is stopped/, "stopped discarded");
  expect(repo.git("status", "--porcelain")).toBe("");
  // The tests in steps/ take these two through the surfaces, since they need a step.
  expect([...tried, "log", "retry"].sort()).toEqual(Object.keys(VERBS).sort());
});

// The CLI is cancelled by a signal, which takes a real process: see cancel.pi.test.ts.
test.for(["tool", "api", "slash", "live view"])(
  "an apply that is cancelled in the %s lands nothing, and can be done again",
  async (name, { world, repo }) => {
    const gate = world.folder("gate");
    const verify = `if [ -e ${gate.path("shut")} ]; then touch ${gate.path("reached")}; sleep 600; fi`;
    const pi = await openPi(world);
    const { id } = await pi.api().launch({ task: world.script(write("a.txt"), say("Done.")).task, ...HELD, verify });
    const { warnings } = await pi.api().wait(id);
    expect(warnings).toMatchObject([{ code: "verify-blind" }]);
    const surface = SURFACES[name](world, pi);

    gate.write("shut", "");
    const applying = surface.act("apply", id, /"apply" was cancelled/);
    await expect.poll(() => existsSync(gate.path("reached"))).toBe(true);
    await surface.cancel();
    await applying;
    expect([stateOf(world, id), repo.git("status", "--porcelain")]).toEqual(["completed held", ""]);
    expect((await pi.api().wait(id)).warnings).toEqual(warnings);

    rmSync(gate.path("shut"));
    await surface.act("apply", id, /are applied/);
    expect(repo.read("a.txt")).toBe("child\n");
  },
);

test("an apply outlasts the live view, and /belay cancel cancels it and not a run that is at work", async ({
  world,
  repo,
}) => {
  const gate = world.folder("gate");
  const verify = `if [ -e ${gate.path("shut")} ]; then touch ${gate.path("reached")}; sleep 600; fi`;
  const pi = await openPi(world);
  const { id } = await pi.api().launch({ task: world.script(write("a.txt"), say("Done.")).task, ...HELD, verify });
  await pi.api().wait(id);
  const hears = (text: RegExp, nth = 1) =>
    pi.event(({ method, message }) => method === "notify" && text.test(message), nth);
  const slash = (words: string) => pi.request({ type: "prompt", message: `/belay ${words}` });
  gate.write("shut", "");

  pi.send({ type: "prompt", message: "/belay" });
  await expect.poll(() => pi.view()).toBeDefined();
  for (const key of "aq") pi.view().handleInput(key);
  await hears(/^"apply .*" goes on/);
  await slash(`run scout ${world.script(silence()).task}`);
  await expect.poll(() => gate.has("reached")).toBe(true);
  await slash("cancel");
  await hears(/"apply" was cancelled/);

  // In a terminal, the command gives the prompt back while its verify runs.
  await slash(`apply ${id}`);
  await hears(/^Applying/);
  await slash("cancel");
  await hears(/cancelled/, 2);
  await slash("cancel");
  await hears(/No .belay command is at work/);
  expect((await pi.api().manage({ action: "status", id: "last" })).runs[0].status).toBe("running");
  expect(repo.has("a.txt")).toBe(false);
  expect(await world.belay("ask", id, " ")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/question is empty/),
  });
});

test("a stop whose landing is cancelled says that the run is stopped all the same", async ({ world, repo }) => {
  const gate = world.folder("gate");
  const verify = `touch ${gate.path("reached")}; sleep 600`;
  gate.write("made", "");
  const conflicting = after(() => repo.write("a.txt", "user\n"), say("Done."));
  world.settings({ repairs: 0 });
  const api = (await openPi(world)).api();
  const { id } = await api.launch({ task: world.script(write("a.txt"), conflicting).task, mode: "worktree", verify });
  expect((await api.wait(id)).changes.state).toBe("conflict");
  rmSync(repo.path("a.txt"));
  const cancelling = new AbortController();
  const stopping = api.manage({ action: "stop", id }, { signal: cancelling.signal });
  await expect.poll(() => gate.has("reached")).toBe(true);
  cancelling.abort();
  expect(await stopping).toMatchObject({
    ok: false,
    text: expect.stringMatching(/^The run is stopped\. Its landing was cancelled/),
  });
  expect([stateOf(world, id), repo.has("a.txt")]).toEqual(["stopped held", false]);
});

test("a verb that is cancelled before it begins does nothing", async ({ world }) => {
  const api = (await openPi(world)).api();
  const { id } = await api.launch({ task: world.script(write("a.txt"), say("Done.")).task, mode: "worktree" });
  await api.wait(id);
  for (const action of Object.keys(VERBS).filter((action) => action !== "wait")) {
    const request = { action, id, message: ["steer", "ask"].includes(action) ? "Hello" : undefined };
    await expect(api.manage(request, { signal: AbortSignal.abort() }), action).rejects.toThrow(/cancelled/);
  }

  expect(stateOf(world, id)).toBe("completed applied");
});

test.for(["landing.lock", "lock"])(
  "an undo or an apply that is cancelled as it waits for the %s writes nothing",
  async (lock, { world, repo }) => {
    const api = (await openPi(world)).api();
    const store = new Store(world.agent.root);
    const inProject = (name: string) => join(folderOf(store, repo.root), name);
    for (const [action, file, state] of [
      ["undo", "a.txt", "applied"],
      ["apply", "b.txt", "held"],
    ]) {
      const task = world.script(write(file), say("Done.")).task;
      const { id } = await api.launch({ task, mode: "worktree", apply: action === "undo" });
      await api.wait(id);
      const cancelling = new AbortController();
      const { acting } = await withLock(inProject(lock), async () => {
        const acting = api.manage({ action, id }, { signal: cancelling.signal });
        await expect
          .poll(() => store.ownerOf(id).state === "alive" && existsSync(inProject("landing.lock")))
          .toBe(true);
        cancelling.abort();
        // The landing lock may be held for as long as a verify takes, so a cancel must not wait for it.
        if (lock === "landing.lock") await acting;
        return { acting };
      });
      expect(await acting).toMatchObject({ ok: false, text: expect.stringContaining(`"${action}" was cancelled`) });
      expect([stateOf(world, id), repo.git("status", "--porcelain")]).toEqual([`completed ${state}`, "?? a.txt\n"]);
    }
  },
);

test("an apply says when it skipped a verify or wrote markers, and only then", async ({ world }) => {
  const api = (await openPi(world)).api();
  const applied = async (file: string, fields: object, ...flags: string[]) => {
    const { id } = await api.launch({ task: world.script(write(file), say("Done.")).task, ...HELD, ...fields });
    await api.wait(id);
    const { stdout } = await world.belay("apply", id, ...flags);
    return [/are applied/, /without a "verify"/, /markers in/].map((text) => text.test(stdout));
  };
  expect(await applied("a", { verify: "cat a" })).toEqual([true, false, false]);
  expect(await applied("b", { verify: "cat b" }, "--no-verify")).toEqual([true, true, false]);
  expect(await applied("c", {}, "--markers")).toEqual([true, false, false]);
});

test('"last" is the newest run of the session, and without one the newest of the project', async ({ world }) => {
  const run = async (name: string) => world.belay("run", world.script(say("Done.")).task, "--name", name);
  await run("earlier");
  const api = (await openPi(world)).api();
  const last = async () => (await api.manage({ action: "status", id: "last" })).runs[0].name;
  expect(await last()).toBe("earlier");
  await api.wait((await api.launch({ task: world.script(say("Done.")).task, name: "own" })).id);
  await run("later");
  expect(await last()).toBe("own");
});

test("a result that a resume replaces before the parent has had it still arrives, once", async ({ world }) => {
  const busy = held(say("Done."));
  const child = world.script(say("First answer."));
  world.model.on(/^More/, say("Second answer."));
  const reports = world.model.on(/^Report from Belay/, say("Noted."));
  const pi = world.startRpc();
  const turn = pi.prompt(world.script(inBackground({ task: child.task, name: "job" }), busy.step).task);
  await busy.asked;
  await pi.api().wait("job");
  await pi.request({ type: "prompt", message: "/belay resume job More" });
  await pi.api().wait("job");
  busy.release();
  await turn;
  expect(textIn(reports.at(-1)).match(/\w+ answer\./g)).toEqual(["First answer.", "Second answer."]);
});

test("a run keeps the settings that it was launched with", async ({ world }) => {
  const earlier = held(call("ls", {}));
  const api = (await openPi(world)).api();
  const free = await api.launch({ task: world.script(earlier.step, say("Done.")).task, mode: "scout" });
  await earlier.asked;
  world.settings({ maxTokens: 1 });
  const capped = await api.launch({ task: world.script(call("ls", {}), say("Done.")).task, mode: "scout" });
  expect(await api.wait(capped.id)).toMatchObject({ status: "paused", reason: "budget" });
  earlier.release();
  expect(await api.wait(free.id)).toMatchObject({ status: "completed" });
});

test("a throw while a run settles is reported, and the run still settles and frees its place", async ({ world }) => {
  const keep = vi.spyOn(IdleChildren.prototype, "keep").mockImplementation(() => {
    throw new Error("Out of order.");
  });
  onTestFinished(() => keep.mockRestore());
  world.settings({ concurrency: 1 });
  const tasks = [1, 2].map(() => ({ task: world.script(say("Done.")).task, mode: "scout" }));
  const pi = await world.pi([call("belay_delegate", { tasks }), manage("list")]);
  expect(pi.results[0].runs.map(({ status }) => status)).toEqual(["completed", "completed"]);
  expect(pi.stderr).toMatch(/Belay met an error, and its runs go on: Out of order\./);
});
