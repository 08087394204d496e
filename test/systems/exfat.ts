import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, oneLine } from "../../src/text/plain.ts";

const run = (program: string, ...args: string[]) =>
  execFileSync(program, args, { encoding: "utf8", stdio: "pipe" }).trim();

/** A new exFAT disk, which ignores case and has no modes. `problem` says why this machine could not mount one. */
export function mountExfat(options: string): { folder: string; problem?: string; remove(): void } {
  const top = mkdtempSync(join(tmpdir(), "belay-exfat-"));
  const [image, folder] = [join(top, "image"), join(top, "disk")];
  const undo: (() => unknown)[] = [() => rmSync(top, { recursive: true })];
  const remove = () => {
    while (undo.length) undo.pop()();
  };
  try {
    mkdirSync(folder);
    writeFileSync(image, "");
    truncateSync(image, 64 * 1024 ** 2);
    run("mkfs.exfat", image);
    const device = run("losetup", "--find", "--show", image);
    undo.push(() => run("losetup", "--detach", device));
    run("mount.exfat-fuse", "-o", options, device, folder);
    undo.push(() => run("umount", "--lazy", folder));
    return { folder, remove };
  } catch (error) {
    remove();
    const problem = `exFAT needs root, a loop device, exfatprogs and exfat-fuse (${oneLine(messageOf(error), 200)}).`;
    return { folder, problem, remove };
  }
}
