// What a direct child's commands do that `undo` cannot take back, and that its report must therefore name.

import { relative } from "node:path";
import { type RawPath, toRaw, toText } from "../../git/paths.ts";
import { type Refs, withMoves } from "../../rules/refs.ts";
import type { Lease } from "../../store/lease.ts";
import { listed } from "../../text/plain.ts";
import type { Project } from "../project.ts";
import type { CommandLine } from "./command-line.ts";
import type { UnseenFiles } from "./unseen-files.ts";

const untrackedNote = (paths: Iterable<RawPath>): string =>
  `Its commands worked on ignored files. Those changes are not tracked, and "undo" does not cover them: ${listed([...paths].map(toText), 8)}.`;

export function sideEffectsOf(lease: Lease, project: Project, unseen: UnseenFiles) {
  const { record } = lease;
  const untracked = new Set<RawPath>();
  const cwd = toRaw(relative(project.root, record.plan.cwd));

  function noteRefs(before: Refs | undefined, after: Refs | undefined): void {
    const movedRefs = before && after && withMoves(record.movedRefs ?? [], before, after);
    if (movedRefs && JSON.stringify(movedRefs) !== JSON.stringify(record.movedRefs ?? [])) lease.update({ movedRefs });
  }

  /** `missed` are the watched paths that changed with nothing in the snapshots to show for it. */
  async function noteUntracked(line: CommandLine, missed: ReturnType<UnseenFiles["changed"]>): Promise<void> {
    if (line.writesNoMore && !line.written.length) return;
    const named = missed.filter(({ path, was, isGone }) => line.named.includes(path) || (isGone && was?.isFile()));
    const gone = named.flatMap(({ path, was, isGone }) =>
      isGone ? (unseen.ignoredAt(path) ?? (was?.isFile() ? path : [])) : [],
    );
    const there = named.flatMap(({ path, isGone }) => (isGone ? [] : path));
    // It may have made an ignored file or folder that was not there when they were listed.
    if (there.some((path) => !unseen.ignoredAt(path))) await unseen.list(true);
    const found = [...gone, ...[cwd, ...line.places, ...there].flatMap((path) => unseen.ignoredAt(path) ?? [])];
    if (found.every((path) => untracked.has(path))) return;
    const outdated = untrackedNote(untracked);
    for (const path of found) untracked.add(path);
    lease.set({ notes: record.notes.filter((note) => note !== outdated) });
    lease.note(untrackedNote(untracked));
  }

  return { noteRefs, noteUntracked };
}
