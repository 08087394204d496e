import { closeSync, constants, fstatSync, openSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { put, type Stage } from "./stage.ts";
import { type Mark, SHARED } from "./steps.ts";

/** Someone who goes on working in the checkout. What fails for them, on a full disk say, is not held against Belay. */
export class User {
  readonly edits: Mark[] = [];
  readonly #stage: Stage;
  #count = 0;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  edit(): boolean {
    const line = `user-${++this.#count}`;
    try {
      put(join(this.#stage.checkout, "notes", line), `${line}\n`);
      this.edits.push({ file: `notes/${line}`, line });
      if (this.#append(join(this.#stage.checkout, SHARED), line)) this.edits.push({ file: SHARED, line });
      this.#stage.log(`the user wrote ${line}`);
      return true;
    } catch {
      return false;
    }
  }

  /** False if the file was replaced between opening and writing, which no program could guard against. */
  #append(file: string, line: string): boolean {
    const descriptor = openSync(file, constants.O_WRONLY | constants.O_APPEND);
    try {
      writeSync(descriptor, `${line}\n`);
      return fstatSync(descriptor).ino === statSync(file).ino;
    } finally {
      closeSync(descriptor);
    }
  }

  commit(): Promise<boolean> {
    this.edit();
    return this.#shell("git add --all && git commit --quiet -m Meanwhile");
  }

  /** Rewrites the history first, so that there is something to prune. */
  collectGarbage(): Promise<boolean> {
    this.edit();
    return this.#shell(
      "git add --all && git commit --quiet --amend -m Rewritten && git reflog expire --expire=now --all && git gc --quiet --prune=now",
    );
  }

  #shell(command: string): Promise<boolean> {
    return this.#stage.run("sh", "-c", command).then(
      () => true,
      () => false,
    );
  }
}
