// Snapshots do not see ignored files. But if a command moves or copies one to where they do, `undo` must not delete it.
// So the loose ignored files, such as .env, and the paths that a command names are looked at before it runs. What
// is read of them stays in memory.

import { readFileSync, type Stats } from "node:fs";
import { statOf } from "../../git/entry.ts";
import { onDisk, parentsOf, type RawPath } from "../../git/paths.ts";
import { resembles } from "../../rules/lines.ts";
import { attempt } from "../../text/plain.ts";
import type { Project } from "../project.ts";

const MOST_WATCHED = 100;
const MOST_READ_BYTES = 64 * 1024;

/** A path as it was before a command. */
interface Sight {
  stats?: Stats;
  text?: string;
}

export class UnseenFiles {
  readonly #project: Project;
  #listing?: Promise<unknown>;
  /** The ignored files, and the outermost ignored folders. */
  #ignored = new Set<RawPath>();
  #before = new Map<RawPath, Sight>();

  constructor(project: Project) {
    this.#project = project;
  }

  /** Lists them once for a run, unless `again`: for each command it would double the cost. Needs a snapshot before. */
  async list(again = false): Promise<void> {
    if (again) this.#listing = undefined;
    this.#listing ??= this.#project.ignoredFiles().then(({ ignored }) => {
      this.#ignored = new Set(ignored);
    });
    await this.#listing;
  }

  #look(path: RawPath, last?: Sight): Sight {
    const file = onDisk(this.#project.root, path);
    const stats = attempt(() => statOf(file));
    if (!stats?.isFile() || stats.size > MOST_READ_BYTES) return { stats };
    const isSame = stats.ino === last?.stats?.ino && stats.ctimeMs === last.stats.ctimeMs;
    return { stats, text: isSame ? last.text : attempt(() => readFileSync(file, "latin1")) };
  }

  commandStarting(named: readonly RawPath[]): void {
    const paths = [...named, ...this.#ignored.values().take(MOST_WATCHED)];
    this.#before = new Map(paths.map((path) => [path, this.#look(path, this.#before.get(path))]));
  }

  statsBefore(path: RawPath): Stats | undefined {
    return this.#before.get(path)?.stats;
  }

  /** The ignored file or folder that `path` is, or lies in. */
  ignoredAt(path: RawPath): RawPath | undefined {
    return [...parentsOf(path), path].find((place) => this.#ignored.has(place));
  }

  /** The watched paths that have changed, appeared or gone since the command began. */
  changed(): { path: RawPath; was?: Stats; isGone: boolean }[] {
    return [...this.#before].flatMap(([path, { stats: was }]) => {
      const now = attempt(() => statOf(onDisk(this.#project.root, path)));
      return now?.ino === was?.ino && now?.mtimeMs === was?.mtimeMs ? [] : { path, was, isGone: !now };
    });
  }

  /** Those of `files` that hold what one of `gone` held. */
  heirsOf(gone: readonly RawPath[], files: readonly RawPath[]): RawPath[] {
    const sources = gone.flatMap((path) => this.#before.get(path) ?? []);
    return (sources.length ? files : []).filter((path) => {
      const { stats, text } = this.#look(path);
      return sources.some((source) =>
        source.text !== undefined && text !== undefined
          ? resembles(source.text, text) || (text !== "" && source.text === text)
          : stats?.size === source.stats?.size,
      );
    });
  }
}
