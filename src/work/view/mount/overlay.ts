// Overlay mounts that last for one command, in a mount namespace of its own. They need no root.

import { execFile } from "node:child_process";
import { constants, lstatSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { canAccess, textIfExists } from "../../../base/files.ts";
import { isInside } from "../../../base/paths.ts";
import { attempt, messageOf, oneLine } from "../../../text/plain.ts";
import { removeTree } from "../../isolated/scrub.ts";
import { makeWhiteout } from "./mask.ts";

export interface Mount {
  /** The folder that takes every write. */
  top: string;
  /** The folders that show through it, uppermost first. With none, `top` is shown as it is. */
  below: readonly string[];
  /** Where the result is shown. */
  at: readonly string[];
}

const PROBE_MS = 20_000;
const SCRIPT =
  'cd "$1" && "$2" --all --fstab fstab 2>failure && : >failure && cd "$3" && unset OLDPWD && shift 3 && exec "$@"';

/** A path as a table of mounts holds it. */
const fstabField = (path: string): string =>
  path.replace(/[ \t\n\\]/g, (sign) => `\\${sign.charCodeAt(0).toString(8).padStart(3, "0")}`);

/** How this machine mounts. The programs have full paths, since a project's own folders may be first on the PATH. */
export interface Mounter {
  unshare: string;
  mount: string;
  isPrivileged: boolean;
}

/** `scratch` must be on the file system of the `top` folders. */
export function prepareMounts({ unshare, mount, isPrivileged }: Mounter, scratch: string, mounts: readonly Mount[]) {
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(join(scratch, "mounts-"));
  let count = 0;
  // Mount options cannot hold every path, so they name links with plain names.
  const alias = (path: string): string => {
    symlinkSync(path, join(folder, String(++count)));
    return String(count);
  };
  const lines = mounts.flatMap(({ top, below, at }, nth) => {
    mkdirSync(top, { recursive: true });
    const bind = (from: string, to: string): string => `${fstabField(from)} ${fstabField(to)} none bind 0 0`;
    const [first = "", ...others] = at;
    if (!below.length) return at.map((place) => bind(top, place));
    mkdirSync(join(folder, `work${nth}`));
    // Without "volatile", the end of each command would wait for the whole disk to be flushed.
    const options = `lowerdir=${below.map(alias).join(":")},upperdir=${alias(top)},workdir=work${nth},userxattr,volatile`;
    return [`belay ${fstabField(first)} overlay ${options} 0 0`, ...others.map((place) => bind(first, place))];
  });
  writeFileSync(join(folder, "fstab"), `${lines.join("\n")}\n`);
  // Only root may mount, so anyone else is root in a user namespace for that long, and is then themselves again.
  const enter = [unshare, "--mount", ...(isPrivileged ? [] : ["--user", "--map-root-user"])];
  const self = [`--map-user=${process.getuid?.()}`, `--map-group=${process.getgid?.()}`];
  const leave = isPrivileged ? [] : [unshare, "--user", ...self, "--"];
  return {
    /** Makes the mounts, and then runs the words that follow in `cwd`. */
    prefix: (cwd: string) => [...enter, "/bin/sh", "-c", SCRIPT, "belay-view", folder, mount, cwd, ...leave],
    /** Throws if the mounts could not be made, so that this is not taken for a failure of the command. */
    remove(): void {
      const failure = textIfExists(join(folder, "failure"));
      removeTree(folder);
      if (failure) throw new Error(failure.split("\n")[0]);
    },
  };
}

const run = (program: string, args: string[]): Promise<{ stdout: string }> =>
  promisify(execFile)(program, args, { timeout: PROBE_MS, killSignal: "SIGKILL", cwd: "/" });

/** In a user namespace, an overlay cannot take a write to a file of another user or group, even one that this user may make. */
export function isShared(path: string): boolean {
  const stats = attempt(() => lstatSync(path));
  if (!stats || stats.isSymbolicLink() || !canAccess(path, constants.W_OK)) return false;
  return stats.uid !== process.getuid?.() || stats.gid !== process.getgid?.();
}

/** What a trial would not show. An overlay silently leaves out a mount inside it, such as a container's volume. */
function obstacleIn(folder: string, scratch: string, { isPrivileged }: Mounter): string | undefined {
  if (!isPrivileged && isShared(folder)) return "it belongs to another user or group";
  if (isInside(folder, scratch)) return "the workspace is inside it";
  const mounted = readFileSync("/proc/self/mounts", "utf8")
    .split("\n")
    .map((line) => line.split(" ")[1] ?? "")
    .find((place) => place.startsWith(`${fstabField(folder)}/`));
  return mounted && `${mounted} is a mount inside it`;
}

/** Why these folders cannot be laid over, with the layers kept in `scratch`. Nothing if they can. */
export async function whyNoOverlay(
  mounter: Mounter,
  scratch: string,
  folders: readonly string[],
): Promise<string | undefined> {
  const obstacle = folders.map((folder) => obstacleIn(folder, scratch, mounter)).find(Boolean);
  if (obstacle) return obstacle;
  mkdirSync(scratch, { recursive: true });
  const trial = mkdtempSync(join(scratch, "trial-"));
  try {
    const mounts = folders.map((folder, nth) => ({ top: join(trial, `top${nth}`), below: [folder], at: [folder] }));
    const { prefix, remove } = prepareMounts(mounter, trial, mounts);
    const [program = "", ...args] = prefix("/");
    await run(program, [...args, "/bin/sh", "-c", ":"]).finally(remove);
    return undefined;
  } catch (error) {
    return oneLine((error as { stderr?: string }).stderr?.split("\n")[0] || messageOf(error), 200);
  } finally {
    removeTree(trial);
  }
}

/** How overlays whose layers are in `scratch` can be mounted, or why they cannot. */
export async function findMounter(scratch: string): Promise<Mounter | string> {
  if (process.platform !== "linux") return "only Linux has overlays";
  const found = await run("/bin/sh", ["-c", "command -v unshare && command -v mount && command -v mknod"]).catch(
    () => undefined,
  );
  const [unshare, mount] = found?.stdout.split("\n") ?? [];
  if (!unshare || !mount) return '"unshare", "mount" or "mknod" is not on the PATH';
  const empty = join(scratch, "empty");
  mkdirSync(empty, { recursive: true });
  let why = "";
  try {
    makeWhiteout(join(empty, "whiteout"));
    // In a user namespace, root would lose its way into other users' files. In a container it may have no other.
    for (const isPrivileged of process.getuid?.() === 0 ? [true, false] : [false]) {
      const mounter = { unshare, mount, isPrivileged };
      why = (await whyNoOverlay(mounter, scratch, [empty])) ?? "";
      if (!why) return mounter;
    }
    return why;
  } catch (error) {
    return oneLine(messageOf(error), 200);
  } finally {
    removeTree(empty);
  }
}
