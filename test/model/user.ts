// The person whose checkout it is. Every line that anyone writes is a word of its own, so each can be followed.
import { renameSync } from "node:fs";
import { attempt } from "../../src/text/plain.ts";
import type { Folder } from "../support/folder.ts";

export const withLine = (text: string | undefined, at: number, word: string) =>
  `${(text ?? "").split("\n").filter(Boolean).toSpliced(at, 0, word).join("\n")}\n`;

export class User {
  #words = 0;
  /** Counts the rebases that have begun. */
  rebases = 0;

  constructor(readonly repo: Folder) {
    const lines = () => Array.from({ length: 5 }, () => `${this.#word()}\n`).join("");
    repo.commit({ ".gitignore": "*.env\n", a: lines(), b: lines(), "key.env": lines() });
    repo.git("branch", "old");
    repo.commit({ "README.md": "more\n" });
  }

  #word() {
    return `user-${++this.#words}`;
  }

  /** Git refuses some of this in some states, as it does for people. */
  #git(...args: string[]) {
    return attempt(() => this.repo.git(...args));
  }

  get isRebasing() {
    return this.repo.has(".git/rebase-merge");
  }

  head() {
    return this.repo.git("rev-parse", "HEAD").trim();
  }

  branch() {
    return this.#git("symbolic-ref", "HEAD");
  }

  hasCommit(commit: string) {
    return this.#git("merge-base", "--is-ancestor", commit, "HEAD") !== undefined;
  }

  take({ does, file, to, line, breaks, inTree }) {
    const { repo } = this;
    switch (does) {
      case "user edits":
        return repo.write(file, withLine(repo.read(file), line, this.#word() + (breaks ? "-BAD" : "")));
      case "user moves":
        return repo.has(file) && !repo.has(to) && renameSync(repo.path(file), repo.path(to));
      case "user ignores": {
        const rules = inTree ? ".gitignore" : ".git/info/exclude";
        return repo.write(rules, `${repo.read(rules) ?? ""}/${file}\n`);
      }
      case "user stashes or pops":
        return this.#git("stash", repo.has(".git/refs/stash") ? "pop" : "push");
      case "user commits":
        return this.isRebasing || repo.commit();
      case "user switches branch":
        return this.isRebasing || this.#git("checkout", this.branch()?.includes("old") ? "main" : "old");
      case "user starts or ends a rebase":
        if (this.isRebasing) return this.#git("rebase", "--abort");
        repo.commit();
        this.rebases++;
        return this.#git("rebase", "--exec", "false", "--force-rebase", "HEAD~1");
    }
  }
}
