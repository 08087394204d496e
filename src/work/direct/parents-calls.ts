// Tells direct children of the parent's own writes, so that those are not taken for their commands'.

import { basename, dirname } from "node:path";
import { namesIn } from "../../base/files.ts";
import { realTarget } from "../../base/paths.ts";
import { entryAt } from "../../git/entry.ts";
import { projectAround, toRaw } from "../../git/paths.ts";
import { claimsFolder, stateFolder } from "../../store/layout.ts";
import { attempt } from "../../text/plain.ts";
import { announce } from "./activity.ts";
import { readCommandLine } from "./command-line.ts";

/** A call that writes one `file`, runs a shell `command`, or with neither may do anything. Returns what ends it. */
export function announceParentsCall(
  agentDir: string,
  cwd: string,
  { file, command }: { file?: string; command?: string },
): (() => void) | undefined {
  const state = stateFolder(agentDir);
  if (!namesIn(claimsFolder(state)).length) return undefined;
  if (!file) {
    const root = projectAround(cwd);
    const { writesNoMore, written } = readCommandLine(command, cwd, root);
    // A parent often waits or looks around while its children work, which must not put their changes in doubt.
    return writesNoMore && !written.length ? undefined : announce(state, { root, isParents: true });
  }
  const real = realTarget(file);
  const edit = { path: toRaw(basename(real)), before: entryAt(real) };
  const end = announce(state, { root: dirname(real), isParents: true, edits: [edit] });
  return () => end([{ ...edit, after: attempt(() => entryAt(real)) }]);
}
