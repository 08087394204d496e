// Overlay mounts that last for one command, in a mount namespace of its own. They need no root.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf, oneLine } from "../../text/plain.ts";
import { removeTree } from "../scrub.ts";
import { makeWhiteout } from "./mask.ts";

export interface Mount {
  /** The folder that takes every write. */
  top: string;
  /** The folders that show through it, uppermost first. With none, `top` is shown as it is. */
  below: readonly string[];
  /** Where the result is shown. */
  at: readonly string[];
}

export interface Mounts {
  /** Makes the mounts, and then runs the words that follow in `cwd`. */
  prefix(cwd: string): string[];
  remove(): void;
}

const PROBE_MS = 20_000;
const SCRIPT = 'cd "$1" && "$2" --all --fstab fstab && cd "$3" && unset OLDPWD && shift 3 && exec "$@"';

/** Only root may mount, so anyone else is root in a user namespace for that long, and is then themselves again. */
function namespaces(isPrivileged: boolean, unshare: string): { enter: string[]; leave: string[] } {
  if (isPrivileged) return { enter: [unshare, "--mount"], leave: [] };
  const self = [`--map-user=${process.getuid?.()}`, `--map-group=${process.getgid?.()}`];
  return { enter: [unshare, "--mount", "--user", "--map-root-user"], leave: [unshare, "--user", ...self, "--"] };
}

/** How this machine mounts. The programs have full paths, since a project's own folders may be first on the PATH. */
export interface Mounter {
  unshare: string;
  mount: string;
  isPrivileged: boolean;
}

/** `scratch` must be on the file system of the `top` folders. */
export function prepareMounts(
  { unshare, mount, isPrivileged }: Mounter,
  scratch: string,
  mounts: readonly Mount[],
): Mounts {
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(join(scratch, "mounts-"));
  let count = 0;
  // Mount options cannot hold every path, so they name links with plain names.
  const alias = (path: string): string => {
    symlinkSync(path, join(folder, String(++count)));
    return String(count);
  };
  const field = (path: string): string => path.replace(/[\s\\]/g, (sign) => escaped(sign));
  const lines = mounts.flatMap(({ top, below, at }, nth) => {
    mkdirSync(top, { recursive: true });
    const bind = (from: string, to: string): string => `${field(from)} ${field(to)} none bind 0 0`;
    const [first = "", ...others] = at;
    if (!below.length) return at.map((place) => bind(top, place));
    mkdirSync(join(folder, `work${nth}`));
    // Without "volatile", the end of each command would wait for the whole disk to be flushed.
    const options = `lowerdir=${below.map(alias).join(":")},upperdir=${alias(top)},workdir=work${nth},userxattr,volatile`;
    return [`belay ${field(first)} overlay ${options} 0 0`, ...others.map((place) => bind(first, place))];
  });
  writeFileSync(join(folder, "fstab"), `${lines.join("\n")}\n`);
  const { enter, leave } = namespaces(isPrivileged, unshare);
  return {
    prefix: (cwd) => [...enter, "/bin/sh", "-c", SCRIPT, "belay-view", folder, mount, cwd, ...leave],
    remove: () => removeTree(folder),
  };
}

const escaped = (sign: string): string =>
  [...Buffer.from(sign)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");

const run = (program: string, args: string[]): Promise<{ stdout: string }> =>
  promisify(execFile)(program, args, { timeout: PROBE_MS, killSignal: "SIGKILL", cwd: "/" });

/** Why these folders cannot be laid over, with the layers kept in `scratch`. Nothing if they can. */
export async function whyNotOver(
  mounter: Mounter,
  scratch: string,
  folders: readonly string[],
): Promise<string | undefined> {
  mkdirSync(scratch, { recursive: true });
  const trial = mkdtempSync(join(scratch, "trial-"));
  try {
    const mounts = folders.map((folder, nth) => ({ top: join(trial, `top${nth}`), below: [folder], at: [folder] }));
    const [program = "", ...args] = prepareMounts(mounter, trial, mounts).prefix("/");
    await run(program, [...args, "/bin/sh", "-c", ":"]);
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
      why = (await whyNotOver(mounter, scratch, [empty])) ?? "";
      if (!why) return mounter;
    }
    return why;
  } catch (error) {
    return oneLine(messageOf(error), 200);
  } finally {
    removeTree(empty);
  }
}
