// What a direct child's commands do that `undo` cannot take back, and that its report must therefore name.

import { relative } from "node:path";
import { type RawPath, toRaw, toText } from "../../git/paths.ts";
import { type Refs, withMoves } from "../../rules/refs.ts";
import type { Lease } from "../../store/lease.ts";
import { listed } from "../../text/plain.ts";
import type { Project } from "../project.ts";
import { changedUnseen, type NamedPaths } from "./named-paths.ts";

const untrackedNote = (paths: Iterable<RawPath>): string =>
  `Its commands worked on ignored files. Those changes are not tracked, and "undo" does not cover them: ${listed([...paths].map(toText), 8)}.`;

export function sideEffectsOf(lease: Lease, project: Project) {
  const { record } = lease;
  const untracked = new Set<RawPath>();
  /** The folder that its commands start in, until that has been looked at. */
  const unasked = [toRaw(relative(project.root, record.plan.cwd))].filter(Boolean);

  function noteRefs(before: Refs | undefined, after: Refs | undefined): void {
    const movedRefs = before && after && withMoves(record.movedRefs ?? [], before, after);
    if (movedRefs && JSON.stringify(movedRefs) !== JSON.stringify(record.movedRefs ?? [])) lease.update({ movedRefs });
  }

  /** `seen` are the files that snapshots saw change. */
  async function noteUntracked(named: NamedPaths, seen: readonly RawPath[]): Promise<void> {
    const unseen = changedUnseen(named, project.root, seen);
    const places = [...unasked.splice(0), ...unseen.flatMap(({ path, isGone }) => (isGone ? [] : path))];
    const ignored = places.length ? (await project.ignoredFiles()).ignored : [];
    const found = [
      ...ignored.filter((top) => places.some((path) => path === top || path.startsWith(`${top}/`))),
      ...unseen.flatMap(({ path, was, isGone }) => (isGone && was?.isFile() ? path : [])),
    ];
    if (found.every((path) => untracked.has(path))) return;
    const outdated = untrackedNote(untracked);
    for (const path of found) untracked.add(path);
    lease.set({ notes: record.notes.filter((note) => note !== outdated) });
    lease.note(untrackedNote(untracked));
  }

  return { noteRefs, noteUntracked };
}
