// The half-written files that a killed process leaves.
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { isAlive } from "../base/owner.ts";
import { looseFilesIn } from "../git/empty-objects.ts";
import { removeTree } from "./isolated/scrub.ts";
import { objectSetsOf } from "./view/git/objects.ts";

const pathsIn = (folder: string, name = /./): string[] =>
  namesIn(folder).flatMap((found) => (name.test(found) ? join(folder, found) : []));

/** Removes the drafts of `writeAtomically` whose process, which their names give, has gone. */
export function removeDeadDrafts(folder: string): void {
  for (const draft of pathsIn(folder, /\.\d+\.tmp$/))
    if (!isAlive({ pid: Number(draft.split(".").at(-2)), seenAt: Date.now() })) removeTree(draft);
}

/** Git's unfinished packs and objects, and Belay's scratch files. No process may be at work in the project. */
export function draftsOfProject(folder: string): string[] {
  const repository = join(folder, "git");
  return [
    ...pathsIn(folder, /^(git-\w{6}|(index|worktreeinclude)-[\da-f-]{36}(\.lock)?)$/),
    ...["objects", "objects/pack"].flatMap((at) => pathsIn(join(repository, at), /^(tmp_|\.tmp-)/)),
    ...looseFilesIn(repository).filter((file) => /\/tmp_obj_\w+$/.test(file)),
    ...pathsIn(objectSetsOf(folder)).flatMap((set) => pathsIn(join(set, "pack"), /\.tmp$/)),
  ];
}
