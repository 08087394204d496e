// Who else is changing files while a direct child's command runs. Runs of one project settle that under its lock. This
// is for those who do not take that lock: the parent's own tools, and runs in a repository inside or around the project.
//
// Each activity has a file while it lasts. At its end it is added to the file of every run that listens.

import { randomUUID } from "node:crypto";
import { appendFileSync, constants, rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../../base/files.ts";
import { isAlive, isOwner, type Owner, thisProcess } from "../../base/owner.ts";
import { isInside } from "../../base/paths.ts";
import { boolean, fields, listOf, number, optional, text } from "../../base/shape.ts";
import {
  appendStored,
  type Kind,
  readCache,
  readStoredLines,
  storedLine,
  writeStamp,
  writeStored,
} from "../../base/stored.ts";
import { type Edit, isEdit } from "../../git/entry.ts";
import { attempt } from "../../text/plain.ts";

export interface Activity {
  owner: Owner;
  root: string;
  isParents?: boolean;
  /** Its writes, by their paths in `root`. Without them, it may change any file there. */
  edits?: readonly Edit[];
  from: number;
  until?: number;
}

const ACTIVITY: Kind<Activity> = {
  name: "record of an activity",
  format: 1,
  shape: fields<Activity>({
    owner: isOwner,
    root: text,
    isParents: optional(boolean),
    edits: optional(listOf(isEdit)),
    from: number,
    until: optional(number),
  }),
};

const LISTENER: Kind<{ root: string }> = { name: "record of a listener", format: 1, shape: fields({ root: text }) };

/** A run that has stopped listening must not get its file back. Node takes a number here, though its types do not. */
const IF_THERE = (constants.O_WRONLY | constants.O_APPEND) as unknown as string;

const folderIn = (state: string): string => join(state, "activity");

const filesIn = (state: string, ending: string): string[] =>
  namesIn(folderIn(state)).flatMap((name) => (name.endsWith(ending) ? join(folderIn(state), name) : []));

function concerns({ root, isParents }: Activity, project: string): boolean {
  return root === project ? Boolean(isParents) : isInside(root, project) || isInside(project, root);
}

/** Returns the function that ends it, and may correct its edits. Neither throws, since the work matters more. */
export function announce(state: string, what: Omit<Activity, "owner" | "from">): (edits?: readonly Edit[]) => void {
  const activity = { ...what, owner: thisProcess(), from: Date.now() };
  const file = join(folderIn(state), `${randomUUID()}.active`);
  attempt(() => appendStored(ACTIVITY, file, activity));
  return (edits = what.edits) => {
    for (const listener of attempt(() => filesIn(state, ".listener")) ?? []) {
      attempt(() => {
        if (!concerns(activity, readCache(LISTENER, listener)?.root ?? "/")) return;
        const line = storedLine(ACTIVITY, { ...activity, edits, until: Date.now() });
        appendFileSync(listener.replace(/listener$/, "heard"), line, { flag: IF_THERE });
      });
    }
    attempt(() => rmSync(file));
  };
}

export function listenerOf(state: string, run: string, root: string) {
  const [listener, heard] = [join(folderIn(state), `${run}.listener`), join(folderIn(state), `${run}.heard`)];

  function start(): void {
    writeStored(LISTENER, listener, { root });
    writeStamp(heard);
  }

  /** What has been under way at any moment since `time`. */
  function since(time: number): Activity[] {
    // In this order, since an activity is added to the one before its own file goes.
    const active = filesIn(state, ".active").flatMap((file) => {
      const [activity] = readStoredLines(ACTIVITY, file);
      if (!activity || isAlive(activity.owner)) return activity && concerns(activity, root) ? activity : [];
      rmSync(file, { force: true });
      return [];
    });
    return [...active, ...readStoredLines(ACTIVITY, heard).filter(({ until = Infinity }) => until >= time)];
  }

  function stop(): void {
    for (const file of [listener, heard]) rmSync(file, { force: true });
  }

  return { start, since, stop };
}
