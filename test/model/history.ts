// Plays the steps of one history, and asks the oracle after each.

import { execFileSync } from "node:child_process";
import { globSync, rmSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { attempt } from "../../src/text/plain.ts";
import { removeTree } from "../../src/work/isolated/scrub.ts";
import type { World } from "../support/fake/world.ts";
import { storedRuns } from "../support/held.ts";
import { Child } from "./child.ts";
import * as oracle from "./oracle.ts";
import { changedFiles, type Tree, treeOf, warns, wordsIn, wordsOf } from "./oracle.ts";
import { User, withLine } from "./user.ts";

const VERIFY = "! grep -qs BAD a b c d";
const CHILDS_STEPS = ["read", "edit", "write", "append", "move", "remove", "commit", "finish"];
const FAST = { interval: 4 };

export class History {
  /** What has happened, for the message of a failure. */
  readonly log: string[] = [];
  readonly #user: User;
  readonly #children: Child[];
  #pi?: ReturnType<World["startRpc"]>;
  /** Whether a file has changed its name. A merge follows it there, and the report has the name that the child knew. */
  #hasMoves = false;
  #follower?: { id: string; after: string; found?: string };

  constructor(
    readonly world: World,
    tasks: Child["task"][],
  ) {
    world.settings({ retainDays: 0, graceMs: 0, repairs: 1, maxWorktrees: 3 });
    this.#user = new User(world.repo);
    this.#children = tasks.map((task, index) => new Child(world, `child${index}`, task));
  }

  async #api() {
    if (!this.#pi) {
      this.#pi = this.world.startRpc();
      await this.#pi.request({ type: "get_state" });
    }
    return this.#pi.api();
  }

  async #manage(action: string, { run }: Child, message?: string) {
    return (await this.#api()).manage({ action, id: run.id, message });
  }

  #isIgnored = (file: string) => attempt(() => this.world.repo.git("check-ignore", "--no-index", file)) !== undefined;

  #inCommands() {
    return this.#children.filter((child) => child.release && child.isDirect);
  }

  /** A direct child does not wait for the checkpoint after its command, so the test does. */
  async #quiet() {
    const open = () => globSync(this.world.agent.path("belay/projects/*/{commands/*.json,lock}")).length;
    await expect.poll(open, FAST).toBe(this.#inCommands().length);
  }

  async take(step) {
    const child = this.#children[step.who % this.#children.length];
    const { repo } = this.world;
    this.log.push(`${child.name} ${JSON.stringify(step)}`);
    if (step.does.startsWith("user")) return this.#asUser(step);
    if (step.does === "follow") return this.#follow(child);
    if (step.does === "finish together") return this.#finishTogether();
    if (child.release && !["pause", "stop", "crash", "gc"].includes(step.does)) await child.release();
    if (CHILDS_STEPS.includes(step.does)) return (await this.#atWork(child, step)) && this.#asChild(child, step);
    const before = treeOf(repo);
    if (step.does === "crash") await this.#crash();
    else if (step.does === "gc") expect(await this.world.belay("gc")).toMatchObject({ code: 0 });
    else if (child.run && (await this.#verb(child, step))) return;
    expect(changedFiles(before, treeOf(repo)), "what a step changed that should change nothing").toEqual([]);
    for (const other of ["crash", "gc"].includes(step.does) ? this.#children : [child]) await this.#show(other);
  }

  #asUser(step) {
    const before = treeOf(this.world.repo);
    this.#user.take(step);
    const after = treeOf(this.world.repo);
    this.#hasMoves ||= step.does === "user moves";
    // A stated limit: what the user saves while a direct child's command runs counts as that child's.
    const files = changedFiles(before, after);
    for (const child of this.#inCommands()) {
      for (const word of wordsIn(before, files).union(wordsIn(after, files))) child.mayRemove.add(word);
      for (const file of files) child.touched.add(file);
    }
  }

  /** Starts or resumes the child if it is idle. False if it cannot go on. */
  async #atWork(child: Child, { does }) {
    if (child.ending || does === "finish" || child.run?.status === "stopped") return Boolean(child.ending);
    const api = await this.#api();
    const { mode, verifies, holds } = child.task;
    const message = `Work as ${child.name}.`;
    const state = child.run?.changes.state;
    if (["undone", "discarded"].includes(state)) child.words.clear();
    if (!state || ["undone", "discarded", "applied"].includes(state))
      child.base = { commit: this.#user.head(), branch: this.#user.branch(), rebases: this.#user.rebases };
    if (child.run) {
      child.ending = this.#manage("resume", child, message).then(({ runs }) => runs[0]);
    } else {
      const writes = child.isDirect || child.isIsolated;
      const verify = writes && verifies ? VERIFY : undefined;
      const apply = child.isIsolated ? !holds : undefined;
      child.run = await api.launch({ task: message, name: child.name, mode, verify, apply });
      child.ending = api.wait(child.run.id);
    }
    child.hasAnswered = false;
    await child.next();
    // A child that is resumed on a conflict is shown the user's side, and may choose against it.
    for (const word of wordsOf(child.heard.match(/^<{7}[\s\S]*?^={7}/gm)?.join())) child.mayRemove.add(word);
    // Its first call waits for its workspace.
    if (child.ending) await child.reply(call("read", { path: "README.md" }));
    await this.#show(child);
    return Boolean(child.ending);
  }

  async #asChild(child: Child, step) {
    const { does, file } = step;
    const { repo } = this.world;
    const [before, earlier] = [treeOf(repo), child.run];
    if (does === "finish") await this.#finish(child, step.settles);
    else if (does === "read") await this.#read(child, file);
    else if (does === "edit" || does === "write") await this.#write(child, step);
    else if (!(await this.#command(child, step))) return;
    await this.#judge(child, before, earlier);
  }

  async #judge(child: Child, before: Tree, earlier: Child["run"]) {
    const after = treeOf(this.world.repo);
    const files = changedFiles(before, after);
    for (const file of files) child.touched.add(file);
    for (const word of wordsIn(after, files).intersection(child.words)) child.landed.add(word);
    if (!child.isDirect && child.ending) expect(files, "what an isolated child changed as it worked").toEqual([]);
    oracle.usersLinesSurvive(before, after, child);
    // Lines that someone had removed and that it has brought back are its change to take back.
    for (const word of wordsIn(after).difference(wordsIn(before))) child.mayRemove.add(word);
    await this.#show(child);
    if (!child.release && !this.#hasMoves)
      oracle.changesAreListed(before, after, [earlier, child.run], this.#isIgnored);
  }

  async #read(child: Child, path: string) {
    await child.reply(call("read", { path }));
    child.memory.set(path, child.view(path));
  }

  async #write(child: Child, { does, file: path, line, breaks }) {
    const [word, old] = [child.newWord(breaks), child.view(path)];
    const anchor = old?.split("\n").at(-2 - (line % 3));
    const isFresh = !child.memory.has(path) || child.memory.get(path) === old;
    // A stated limit: a child may replace a file that it has never read.
    if (does === "write" && !child.memory.has(path)) for (const word of wordsOf(old)) child.mayRemove.add(word);
    await child.reply(
      does === "write"
        ? call("write", { path, content: withLine(child.memory.get(path), line, word) })
        : call("edit", { path, edits: [{ oldText: `${anchor}\n`, newText: `${anchor}\n${word}\n` }] }),
    );
    if (!wordsOf(child.view(path)).includes(word)) return;
    child.words.add(word);
    child.hasWrittenSinceCheck = true;
    if (isFresh || does === "write") child.memory.set(path, child.view(path));
  }

  /** False if the child has no shell. */
  async #command(child: Child, { does, file, to, isSlow }) {
    if (!child.run.tools.includes("bash")) return false;
    const word = child.newWord();
    const commit = "git -c user.name=C -c user.email=c@localhost commit -qam Child";
    const command = {
      append: `echo ${word} >> ${file}`,
      move: `[ -e ${to} ] || mv ${file} ${to}`,
      remove: `rm -f ${file}`,
      commit,
    }[does];
    const fresh = [...child.memory.keys()].filter((path) => child.memory.get(path) === child.view(path));
    const ended = async () => {
      await child.next();
      child.release = undefined;
      await this.#quiet();
      // It knows what its own command has made of the files that it knew.
      for (const path of fresh) child.memory.set(path, child.view(path));
    };
    if (does === "remove") for (const word of wordsOf(child.view(file))) child.mayRemove.add(word);
    if (does === "append") child.words.add(word);
    this.#hasMoves ||= does === "move";
    const signals = this.world.folder(word);
    if (isSlow && child.isDirect) {
      const [ran, go] = [signals.path("ran"), signals.path("go")];
      child.send(bash(`${command}; touch ${ran}; while [ -e ${ran} ] && [ ! -e ${go} ]; do sleep 0.01; done`));
      await expect.poll(() => signals.has("ran"), FAST).toBe(true);
      child.release = () => ended(signals.write("go", ""));
    } else {
      child.send(bash(command));
      await ended();
      child.hasWrittenSinceCheck ||= does === "append" && child.task.mode !== "inspect";
    }
    return true;
  }

  async #finish(child: Child, settles: boolean) {
    const { repo } = this.world;
    const own = new Map(["a", "b", "c", "d"].map((file) => [file, child.view(file)]));
    const unlanded = wordsOf([...own.values()].join()).filter(
      (word) => child.words.has(word) && !child.landed.has(word),
    );
    const before = treeOf(repo);
    child.hasAnswered = true;
    child.hasWrittenSinceCheck = false;
    await child.reply(say("Done."));
    if (child.ending && child.heard.includes("conflict markers in")) {
      for (const [path, content] of settles ? own : []) {
        const conflicts = child.view(path)?.match(/^<{7}[\s\S]*?^={7}/gm);
        if (!conflicts) continue;
        // It chooses its own side of the conflict, and by writing its own version again drops all the rest too.
        for (const word of wordsOf(conflicts.join())) child.mayRemove.add(word);
        await child.reply(call("write", { path, content }));
      }
      await child.reply(say("Settled."));
    }
    const after = treeOf(repo);
    if (!child.isIsolated || child.ending || !changedFiles(before, after).length) return;
    expect(child.run).toMatchObject({ status: "completed", changes: { state: "applied" } });
    if (!warns(child.run, "merged-conflict"))
      expect(
        unlanded.filter((word) => !wordsIn(after).has(word)),
        "lines that did not land",
      ).toEqual([]);
    const tested = ["a", "b", "c", "d"].filter((file) => !this.#isIgnored(file));
    if (child.task.verifies) expect([...wordsIn(after, tested)].join()).not.toContain("BAD");
    const user = this.#user;
    const { commit, branch, rebases } = child.base;
    if (user.isRebasing) expect(user.rebases, "a landing in the middle of a new rebase").toBe(rebases);
    else if (user.branch() !== branch) expect(user.hasCommit(commit), "a landing on another branch").toBe(true);
  }

  /** Starts a reader that comes after the child, and notes how the child's run stands when the reader's model is asked. */
  async #follow({ run }: Child) {
    const { task } = this.world.script(() => {
      const { status, changes } = storedRuns(this.world).find(({ id }) => id === run.id) ?? { changes: {} };
      this.#follower.found = `${status} ${changes.state}`;
      return say("Seen.");
    });
    const { id } = await (await this.#api()).launch({ task, agent: "scout", after: [run.id] });
    this.#follower = { id, after: run.id };
  }

  async #finishTogether() {
    const { repo } = this.world;
    const before = treeOf(repo);
    const finishing = this.#children.filter(({ ending }) => ending);
    for (const child of finishing) Object.assign(child, { hasAnswered: true, hasWrittenSinceCheck: false });
    await Promise.all(finishing.map((child) => child.reply(say("Done."))));
    const after = treeOf(repo);
    oracle.usersLinesSurvive(before, after, this.#children[0]);
    const tested = ["a", "b", "c"].filter((file) => !this.#isIgnored(file));
    if (changedFiles(before, after).length) expect([...wordsIn(after, tested)].join()).not.toContain("BAD");
    for (const child of finishing) {
      const hasLanded = !child.ending && child.run.changes.state === "applied";
      expect([...wordsIn(after).intersection(child.words)], "its lines").toEqual(hasLanded ? [...child.words] : []);
      if (hasLanded) for (const word of child.words) child.landed.add(word);
      // One that was sent back with a conflict may settle it its own way.
      for (const file of child.ending ? ["a", "b", "c"] : [])
        for (const word of wordsOf(
          child
            .view(file)
            ?.match(/^<{7}[\s\S]*?^={7}/gm)
            ?.join(),
        ))
          child.mayRemove.add(word);
      await this.#show(child);
    }
    const { run, ending } = this.#children.find((child) => child.run?.id === this.#follower.after);
    if (!ending && run.status === "completed" && ["applied", "none"].includes(run.changes.state))
      expect(await (await this.#api()).wait(this.#follower.id)).toMatchObject({ status: "completed" });
    else expect(this.#follower.found, "a reader that began too early").toBeUndefined();
    if (this.#follower.found) expect(this.#follower.found).toMatch(/^completed (applied|none)$/);
    await (await this.#api()).manage({ action: "stop", id: this.#follower.id });
  }

  /** True if it has changed the checkout, and that has been judged. */
  async #verb(child: Child, { does, all, verifies }) {
    const { world } = this;
    const [before, earlier] = [treeOf(world.repo), child.run];
    const isHalt = does === "pause" || does === "stop";
    if (child.ending ? isHalt || does === "steer" : does === "ask" || does === "wait") {
      if (does === "ask" && earlier.status === "stopped") return false;
      await this.#manage(does, child, isHalt || does === "wait" ? undefined : "A word.");
      if (isHalt) child.ended(await child.ending);
      await this.#quiet();
      return false;
    }
    if (!["apply", "undo", "discard", "stop"].includes(does)) return false;

    const flags = [all && "--all", verifies === false && "--no-verify"].filter(Boolean);
    const { code, json, stderr } = await world.belay(does, earlier.id, "--json", ...flags);
    this.log.push(`  ${code} ${stderr.trim()}`);
    if (child.ending) expect(code, "a verb on a run at work").toBe(2);
    if (code || does === "discard") return false;
    const after = treeOf(world.repo);
    child.run = json;
    // On the user's word, these take the shared files too.
    if (all || does === "apply")
      for (const word of wordsIn(before, json.changes.shared ?? [])) child.mayRemove.add(word);
    if (does === "undo") {
      oracle.isReallyUndone(before, after, child, all);
      child.undone = [...wordsIn(before).difference(wordsIn(after)).intersection(child.words)];
    } else if (does === "apply") {
      const expected = earlier.changes.state === "undone" && !this.#hasMoves ? child.undone : [];
      expect(
        expected.filter((word) => child.words.has(word) && !wordsIn(after).has(word)),
        "lines that apply left out",
      ).toEqual([]);
      if (child.isIsolated && verifies) child.hasWrittenSinceCheck = false;
      if (earlier.reason === "verify" && child.isIsolated && verifies) expect(json.status).toBe("completed");
    } else if (changedFiles(before, after).length) child.hasWrittenSinceCheck = false;
    await this.#judge(child, before, earlier);
    return true;
  }

  /** Leaves Belay's folder as a `kill -9` would: as it was at this moment, with claims of a process that is gone. */
  async #crash() {
    const working = this.#children.filter(({ ending }) => ending);
    if (!working.length) return;
    const [state, copy] = [this.world.agent.path("belay"), `${this.world.root}/crashed`];
    execFileSync("cp", ["-a", state, copy]);
    await this.#pi.quit();
    this.#pi = undefined;
    for (const child of working) child.ended(await child.ending);
    removeTree(state);
    execFileSync("mv", [copy, state]);
    for (const claim of globSync(`${state}/claims/*`))
      writeFileSync(claim, JSON.stringify({ pid: process.pid, birth: "earlier", seenAt: 0 }));
    for (const activity of globSync(`${state}/activity/*.active`)) rmSync(activity);
    for (const child of working)
      expect((await this.world.belay("show", child.run.id, "--json")).json).toMatchObject({
        status: "paused",
        reason: "crash",
      });
  }

  async #show(child: Child) {
    if (!child.run) return;
    const { world } = this;
    const { code, json } = await world.belay("diff", child.run.id, "--json");
    if (code) {
      // Only `gc` removes a run, and never one with work that is unapplied or can be resumed.
      const { status, changes } = child.run;
      const unlanded = [...child.words.difference(child.landed)].filter(
        (word) => child.isIsolated && child.held?.includes(word),
      );
      expect([status, changes.state].join(" "), "a run that gc took").toMatch(
        /^(completed|failed|stopped) (none|applied|undone|discarded)$/,
      );
      if (changes.state !== "discarded") expect(unlanded, "held lines that gc took").toEqual([]);
      this.#children[this.#children.indexOf(child)] = new Child(world, child.name, child.task);
      return;
    }
    child.run = (await world.belay("show", child.run.id, "--json")).json;
    child.held = wordsOf(json.diff.match(/^\+.*/gm)?.join());
    const { status, changes, warnings } = child.run;
    this.log.push(`  ${child.name}: ${status} ${JSON.stringify(changes)} ${warnings.map(({ code }) => code)}`);
    if (child.release) return;
    oracle.reportIsTrue(world.repo, child);
    if (!child.ending) oracle.appliedIsThere(world.repo, child, json.diff);
  }

  /** Every run stops, and then what has landed is taken back. */
  async end() {
    for (const [who] of this.#children.entries()) await this.take({ does: "pause", who });
    for (const [who] of this.#children.entries()) await this.take({ does: "undo", who, all: false });
    await this.take({ does: "gc", who: 0 });
  }
}
