// A `verify` that leaves a record of each pass, with the lines that it saw, in a file that Belay knows nothing of.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Child } from "./plan.ts";

const PASS = "soak-verify-passed";
const BUBBLEWRAP = execFileSync("sh", ["-c", "command -v bwrap || true"], { encoding: "utf8" }).trim();

const recordIn = (root: string): string => join(root, "verified");

export function verifyCommand({ mode, verify }: Child, root: string): string | undefined {
  if (!verify) return undefined;
  const lines = "$(grep -rHsv -e ^gap -e ^free old new shared.txt *.first *.second *.jobs)";
  const command = `sleep ${verify.seconds} && echo ${PASS} ${verify.label} ${lines}`;
  return mode === "sandbox" ? command : `${command} >> ${recordIn(root)}`;
}

/**
 * A sandboxed `verify` can only print its record. This gives a folder for the PATH, with a `bwrap` that starts the real
 * one with the same arguments, and sends the output of a `verify` to the file.
 */
export function installRecorder(root: string): string {
  const folder = join(root, "bin");
  const script = `#!/bin/sh\ncase "$*" in *${PASS}*) exec >> '${recordIn(root)}';; esac\nexec '${BUBBLEWRAP}' "$@"\n`;
  mkdirSync(folder);
  if (BUBBLEWRAP) writeFileSync(join(folder, "bwrap"), script, { mode: 0o755 });
  return folder;
}

export interface Pass {
  label: string;
  /** Each is `file:line`. */
  seen: string[];
}

export function passesIn(root: string): Pass[] {
  const lines = existsSync(recordIn(root)) ? readFileSync(recordIn(root), "utf8").split("\n") : [];
  return lines.flatMap((line) => {
    const [first, label = "", ...seen] = line.split(" ");
    return first === PASS ? { label, seen } : [];
  });
}
