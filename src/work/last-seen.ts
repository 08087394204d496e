import { join, relative } from "node:path";
import { realTarget } from "../base/paths.ts";
import { fields, optional, text } from "../base/shape.ts";
import { appendStored, type Kind, readStoredLines } from "../base/stored.ts";
import { type Edit, entryAt } from "../git/entry.ts";
import { onDisk, type RawPath, toRaw } from "../git/paths.ts";
import { stampOf } from "../git/snapshot.ts";
import { attempt } from "../text/plain.ts";

/** Without `blob`, there was no file. */
type Sighting = { path: RawPath; blob?: string };

const SIGHTING: Kind<Sighting> = {
  name: "list of files that a child has seen",
  format: 1,
  shape: fields<Sighting>({ path: text, blob: optional(text) }),
};

const MOST_FOLLOWED = 100;

export const seenFile = (runFolder: string): string => join(runFolder, "seen.jsonl");

export const staleWrite = (path: string): Error =>
  new Error(
    `${path} has changed since you last read or wrote it, so nothing was written. Read it again, and keep those changes.`,
  );

/** Each file as a child last read or wrote it, so that it cannot write over what it has not seen. It outlasts a pause. */
export class LastSeen {
  readonly #file: string;
  readonly #root: string;
  #loaded?: Map<RawPath, string | undefined>;
  readonly #onDisk = new Map<RawPath, { stamp: string; blob?: string }>();
  /** What the child knew to be current when its command began. */
  #current: Sighting[] = [];

  constructor(runFolder: string, root: string) {
    this.#file = seenFile(runFolder);
    this.#root = root;
  }

  get #seen(): Map<RawPath, string | undefined> {
    this.#loaded ??= new Map(readStoredLines(SIGHTING, this.#file).map(({ path, blob }) => [path, blob]));
    return this.#loaded;
  }

  #blobOnDisk(path: RawPath): string | undefined {
    const file = onDisk(this.#root, path);
    const stamp = attempt(() => stampOf(file)) ?? "";
    if (this.#onDisk.get(path)?.stamp !== stamp)
      this.#onDisk.set(path, { stamp, blob: attempt(() => entryAt(file))?.blob });
    return this.#onDisk.get(path)?.blob;
  }

  note(path: RawPath, blob: string | undefined): void {
    if (this.#seen.has(path) && this.#seen.get(path) === blob) return;
    this.#seen.set(path, blob);
    // A full disk must not fail a read. A later process then asks the child to read once more.
    attempt(() => appendStored(SIGHTING, this.#file, { path, blob }));
  }

  /** Call it before the reading, so that an edit in between counts as unseen. */
  noteRead(file: string): void {
    const path = toRaw(relative(this.#root, attempt(() => realTarget(file)) ?? file));
    this.#onDisk.delete(path);
    this.note(path, this.#blobOnDisk(path));
  }

  /** The version that the child knows, if it knows one and that is not `blob`. */
  otherThan(path: RawPath, blob: string | undefined): { blob?: string } | undefined {
    return this.#seen.has(path) && this.#seen.get(path) !== blob ? { blob: this.#seen.get(path) } : undefined;
  }

  commandStarting(): void {
    const all = [...this.#seen].map(([path, blob]) => ({ path, blob }));
    this.#current = all.filter(({ path, blob }) => this.#blobOnDisk(path) === blob);
  }

  /** What a command changed is the child's own writing, unless it built on what the child had not seen. */
  commandEnded(edits: readonly Edit[] = [], isOthers: (path: RawPath) => boolean = () => false): void {
    for (const { path, blob } of this.#current.splice(0))
      if (this.#seen.get(path) === blob && this.#blobOnDisk(path) !== blob && !isOthers(path))
        this.note(path, this.#blobOnDisk(path));
    // A build makes files by the thousand, and no child writes one of those from memory.
    for (const { path, after } of edits.length > MOST_FOLLOWED ? [] : edits)
      if (!this.#seen.has(path) && !isOthers(path)) this.note(path, after?.blob);
  }

  /** The child has been told that its work is gone, so a file that went with it hides nothing that it has not seen. */
  noteMissing(present: ReadonlyMap<RawPath, unknown>): void {
    for (const path of this.#seen.keys()) if (!present.has(path)) this.note(path, undefined);
  }
}
