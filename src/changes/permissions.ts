import type { Stats } from "node:fs";
import { readStored, writeStored } from "../store/files.ts";
import { EXECUTABLE, modeOf } from "./entry.ts";
import type { RawPath } from "./paths.ts";

/** Git keeps only a file's executable bit. This keeps the rest, so that a private file comes back private. */
export class Permissions {
  readonly #file: string;
  readonly #umask = process.umask();

  constructor(file: string) {
    this.#file = file;
  }

  #read(): Record<string, number> {
    return readStored<{ unusual: Record<string, number> }>(this.#file)?.unusual ?? {};
  }

  #usual(mode: string): number {
    return (mode === EXECUTABLE ? 0o777 : 0o666) & ~this.#umask;
  }

  remember(files: Iterable<readonly [RawPath, Stats | undefined]>): void {
    const unusual = this.#read();
    let changed = false;
    for (const [path, stats] of files) {
      if (!stats?.isFile()) continue;
      const mode = modeOf(stats) ?? "";
      const key = `${mode} ${path}`;
      const bits = stats.mode & 0o777;
      if (bits === (unusual[key] ?? this.#usual(mode))) continue;
      unusual[key] = bits;
      changed = true;
    }
    if (changed) writeStored(this.#file, { unusual });
  }

  /** Chooses the bits for a file of a git mode, given the file that it replaces. */
  chooser(): (path: RawPath, mode: string, replaced: Stats | undefined) => number {
    const unusual = this.#read();
    return (path, mode, replaced) => {
      const bits = replaced?.isFile() ? replaced.mode & 0o777 : undefined;
      if (bits !== undefined && modeOf(replaced) === mode) return bits;
      const flipped = bits && (mode === EXECUTABLE ? bits | ((bits & 0o444) >> 2) : bits & 0o666);
      return unusual[`${mode} ${path}`] ?? flipped ?? this.#usual(mode);
    };
  }
}
