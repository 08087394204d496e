import { chmodSync, closeSync, constants, fstatSync, openSync, statSync, symlinkSync, writeSync } from "node:fs";
import { join } from "node:path";
import { judgeGit, judgeUsersFiles, type Prints, printOf, printsOfGit } from "./oracle/users-bytes.ts";
import { put, type Stage } from "./stage.ts";
import { IGNORED, type Mark, SHARED, UNCOMMITTED, UNTRACKED } from "./steps.ts";

/** Someone who goes on working in the checkout. What fails for them, on a full disk say, is not held against Belay. */
export class User {
  readonly edits: Mark[] = [];
  readonly #stage: Stage;
  /** Their files and their `.git`, as they last left them. */
  readonly #files: Prints = new Map();
  #git: Prints = new Map();
  readonly #complaints: string[] = [];
  #lastCommand: Promise<unknown> = Promise.resolve();
  #count = 0;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  /** Commits these files, and leaves staged, uncommitted, untracked and ignored work beside them. */
  async createProject(files: Record<string, string>): Promise<void> {
    const { checkout } = this.#stage;
    for (const [file, text] of Object.entries(files)) put(join(checkout, file), text);
    const commit = "git init --quiet --template= && git add --all && git commit --quiet -m Start";
    await this.#stage.run("sh", "-c", `${commit} && echo staged > mine/staged && git add mine/staged`);
    const own = {
      "mine/staged": "staged\nand edited since\n",
      [UNCOMMITTED]: "\uFEFFold \r\nnew\r\nwith no end",
      [UNTRACKED]: Buffer.from([0, 255, 13, 10, 128]),
      [IGNORED]: `Built in ${checkout}\n`,
      ".env": "NAME=soak\n",
    };
    for (const [file, bytes] of Object.entries(own)) put(join(checkout, file), bytes);
    chmodSync(join(checkout, UNTRACKED), 0o750);
    symlinkSync("edited", join(checkout, "mine/link"));
    for (const file of [...Object.keys(own), "mine/link", ".gitignore"]) this.#remember(file);
    this.#git = printsOfGit(checkout);
  }

  get hasEdited(): boolean {
    return this.#count > 0;
  }

  #remember(file: string): void {
    this.#files.set(file, printOf(join(this.#stage.checkout, file)));
  }

  /** What is not as they left it. */
  complaints(): string[] {
    const { checkout } = this.#stage;
    return [...this.#complaints, ...judgeUsersFiles(checkout, this.#files), ...judgeGit(checkout, this.#git)];
  }

  edit(): boolean {
    const line = `user-${++this.#count}`;
    try {
      put(join(this.#stage.checkout, "notes", line), `${line}\n`);
      this.#remember(`notes/${line}`);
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

  /** One at a time, so that `.git` can be compared before each and noted after it. */
  #shell(command: string): Promise<boolean> {
    const { checkout } = this.#stage;
    const done = this.#lastCommand.then(async () => {
      this.#complaints.push(...judgeGit(checkout, this.#git));
      const isDone = await this.#stage.run("sh", "-c", command).then(
        () => true,
        () => false,
      );
      this.#git = printsOfGit(checkout);
      return isDone;
    });
    this.#lastCommand = done;
    return done;
  }
}
