import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { isFolder, namesIn } from "../../base/files.ts";
import { ignoresCase } from "../../git/disk/spelling.ts";
import { findMounter, isShared, type Mounter, whyNoOverlay } from "./mount/overlay.ts";

export interface ViewPreference {
  /** The user's `workspaceView`. */
  setting: "auto" | "mount" | "copy";
  /** Why this run's commands cannot run in a mount namespace, if they cannot. */
  whyNotMounted?: string;
}

/** A mounter for the mount view, or else the reason for the copy view. */
export type ViewChoice = { mounter: Mounter; why?: undefined } | { mounter?: undefined; why: string };

/** Trials are kept for the life of the process, for each file system that holds workspaces. */
const mounters = new Map<number, Promise<Mounter | string>>();
const obstacles = new Map<string, Promise<string | undefined>>();

/** Caches a trial mount's result. A failure, which is a text, is not cached: its cause may pass, as a full disk does. */
function cachedTrial<Key, Value>(known: Map<Key, Promise<Value>>, key: Key, run: () => Promise<Value>): Promise<Value> {
  const trial = known.get(key) ?? run();
  known.set(key, trial);
  const forget = (): boolean => known.delete(key);
  trial.then((result) => typeof result === "string" && forget(), forget);
  return trial;
}

/** Chooses the kind of view by trying a mount. `scratch` is an existing folder where the workspace's layers would be. */
export async function chooseView(
  { setting, whyNotMounted }: ViewPreference,
  checkout: string,
  scratch: string,
): Promise<ViewChoice> {
  if (setting === "copy") return { why: '"workspaceView" is "copy"' };
  if (whyNotMounted) return { why: whyNotMounted };
  // An overlay deletes and hides by exact names, so a file would still show under another spelling.
  if (ignoresCase(checkout)) return { why: `the disk of ${checkout} ignores case` };
  const device = statSync(scratch).dev;
  const mounter = await cachedTrial(mounters, device, () => findMounter(scratch));
  if (typeof mounter === "string") {
    const why = `this machine cannot mount an overlay there (${mounter})`;
    if (setting === "mount") throw new Error(`"workspaceView" is "mount", but ${why}. Set it to "auto" or "copy".`);
    return { why };
  }
  const entries = mounter.isPrivileged ? [] : namesIn(checkout).filter((name) => name !== ".git");
  const shared = entries.map((name) => join(checkout, name)).find((path) => isShared(path) && isFolder(path));
  if (shared) return { why: `${shared} belongs to another user or group` };
  const key = `${device} ${scratch.startsWith(`${checkout}/`)} ${checkout}`;
  const obstacle = await cachedTrial(obstacles, key, () => whyNoOverlay(mounter, scratch, [checkout]));
  return obstacle ? { why: `${checkout} cannot be laid over (${obstacle})` } : { mounter };
}

const hasDotFolder = (path: string): boolean => /[\\/]\./.test(path);

/** Whether the project uses Express's file server, `send`, and a command at `place` would find it refusing every file. */
export const mindsDotFolder = (checkout: string, place: string): boolean =>
  hasDotFolder(place) && !hasDotFolder(checkout) && existsSync(join(checkout, "node_modules", "send"));
