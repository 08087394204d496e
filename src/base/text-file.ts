import { readFileSync, statSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { Refusal } from "../contract/refusal.ts";
import { codeOf, messageOf } from "../text/plain.ts";

const MAX_BYTES = 1024 * 1024;

/**
 * A file that a person wrote, or undefined when it does not exist. It is UTF-8 unless a byte order mark says UTF-16.
 * A byte that is not valid there becomes U+FFFD, so a file in another encoding still loads, and `doctor` names it.
 */
export function readTextFile(file: string): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > MAX_BYTES) throw new Error("it is over the limit of 1 MB");
    return legacyHookDecode(readFileSync(file)).replace(/\r\n?/g, "\n");
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return undefined;
    throw new Refusal(`${file} cannot be read: ${messageOf(error)}. Mend it or remove it.`);
  }
}
