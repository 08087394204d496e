import { relative } from "node:path";
import type { Waiter } from "../base/waiting.ts";
import { leadsTo } from "../git/edits.ts";
import type { Edit } from "../git/entry.ts";
import { toRaw } from "../git/paths.ts";
import type { Commits } from "../rules/lifecycle/changes.ts";
import type { Store } from "../store/store.ts";
import { Project } from "./project.ts";

/** Tells whether a project has changed by anything but a known set of landings. */
export class TreeWatch {
  readonly #project: Project;
  readonly #edits = new Map<string, Promise<Edit[]>>();
  #next?: Promise<string | undefined>;

  constructor(store: Store, root: string, waiter?: Waiter) {
    this.#project = new Project(store, root, { waiter });
  }

  /** The tree now, or undefined if it cannot be read. Callers that wait together share one snapshot. */
  now(): Promise<string | undefined> {
    const take = async (): Promise<string> => {
      this.#next = undefined;
      return (await this.#project.baseline([])).tree;
    };
    this.#next ??= this.#project.exclusively(take).catch(() => {
      this.#next = undefined;
      return undefined;
    });
    return this.#next;
  }

  #between(from: string, to: string): Promise<Edit[]> {
    const edits = this.#edits.get(`${from} ${to}`) ?? this.#project.repo.edits(from, to);
    this.#edits.set(`${from} ${to}`, edits);
    return edits;
  }

  /** True if every file that differs from `seen` got from there to here by the edits of `own` alone, `except` apart. */
  async isExplained(seen: string | undefined, own: () => Commits[], except: string): Promise<boolean> {
    const now = await this.now();
    if (!seen || !now) return false;
    try {
      const skipped = toRaw(relative(this.#project.root, except));
      const changed = (await this.#between(seen, now)).filter(({ path }) => path !== skipped);
      if (!changed.length) return true;
      const ownEdits: Edit[][] = [];
      for (const { before, after } of own()) ownEdits.push(await this.#between(before, after));
      const byPath = Map.groupBy(ownEdits.flat(), ({ path }) => path);
      return changed.every(({ path, before, after }) => leadsTo(before, after, byPath.get(path) ?? []));
    } catch {
      // `gc` has removed the old tree.
      return false;
    }
  }
}
