import { readFileSync, statSync } from "node:fs";
import { Refusal } from "../contract/refusal.ts";
import { codeOf, messageOf } from "../text/plain.ts";

const MAX_BYTES = 1024 * 1024;

function decode(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

/** A file that a person wrote, whatever its encoding and line ends. Undefined when it does not exist. */
export function readTextFile(file: string): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > MAX_BYTES) throw new Error("it is over the limit of 1 MB");
    return decode(readFileSync(file)).replace(/\r\n?/g, "\n");
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return undefined;
    throw new Refusal(`${file} cannot be read: ${messageOf(error)}. Mend it or remove it.`);
  }
}
