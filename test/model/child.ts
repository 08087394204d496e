// A child whose model does what the test says, one reply at a time, and what the test knows of its work.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../../src/contract/run.ts";
import { type Reply, say } from "../../src/testing/index.ts";
import type { World } from "../support/fake/world.ts";

let written = 0;

export class Child {
  /** Its last report. */
  run?: Run;
  /** Resolves when the run next has a result. Unset while it is idle. */
  ending?: Promise<Run>;
  /** What it has been told last. */
  heard = "";
  /** Ends its slow command. */
  release?: () => Promise<void>;
  /** Each file as it last read or wrote it. */
  readonly memory = new Map<string, string | undefined>();
  /** The lines that it has written, since its changes were last given up. */
  readonly words = new Set<string>();
  /** The user's lines that it has removed knowingly, or that the documented limits let it take. */
  readonly mayRemove = new Set<string>();
  /** The files that changed in the checkout by its steps, or during its commands. */
  readonly touched = new Set<string>();
  /** Those of its lines that have been in the checkout, and those that its last undo took out. */
  readonly landed = new Set<string>();
  undone: string[] = [];
  /** The lines that its patch added when it was last shown. */
  held: string[] = [];
  hasAnswered = false;
  hasWrittenSinceCheck = false;
  /** Where the checkout's git stood when its workspace was made. */
  base?: { commit: string; branch?: string; rebases: number };
  #asked = Promise.withResolvers<void>();
  #reply?: (reply: Reply) => void;

  constructor(
    readonly world: World,
    readonly name: string,
    readonly task: { mode: string; verifies: boolean; holds: boolean },
  ) {
    world.model.on(new RegExp(`Work as ${name}\\.`), (request) => {
      this.heard = request.messages.at(-1).text;
      if (this.heard.includes("side question")) return say("An answer.");
      return new Promise((resolve) => {
        this.#reply = resolve;
        this.#asked.resolve();
      });
    });
  }

  get isDirect() {
    return this.task.mode === "direct";
  }

  get isIsolated() {
    return ["worktree", "sandbox"].includes(this.task.mode);
  }

  /** A file as the child sees it. */
  view(file: string) {
    const path = join(this.isIsolated ? this.run.workspace : this.world.repo.root, file);
    return existsSync(path) ? readFileSync(path, "utf8") : undefined;
  }

  newWord(breaks = false) {
    return `${this.name}-${++written}${breaks ? "-BAD" : ""}`;
  }

  /** Resolves when its model is asked again, or the run has a result. */
  async next() {
    const run = await Promise.race([this.#asked.promise, this.ending]);
    this.#asked = Promise.withResolvers();
    if (run) this.ended(run);
  }

  ended(run: Run) {
    this.run = run;
    this.ending = this.release = undefined;
    this.#asked = Promise.withResolvers();
  }

  send(reply: Reply) {
    this.#reply(reply);
  }

  async reply(reply: Reply) {
    this.send(reply);
    await this.next();
    return this.heard;
  }
}
