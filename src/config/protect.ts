import { Refusal } from "../contract/refusal.ts";
import { type Reader, words } from "../contract/values.ts";
import { quoted } from "../text/plain.ts";

/** The patterns of a `protect`. The lists of the task, the agent and the settings add up, so none may take away. */
export const protectedPaths: Reader<string[]> = (value, field) =>
  words(value, field).map((pattern) => {
    if (/^[!#]|[\r\n]/.test(pattern)) {
      throw new Refusal(
        `"${field}" has ${quoted(pattern)}, but it takes no exceptions, comments or line breaks. List only what must not change.`,
      );
    }
    // In a .gitignore, this spelling matches nothing.
    return pattern.replace(/^\.\//, "/");
  });

/** Undefined if all are empty. */
export function allProtected(...lists: (readonly string[] | undefined)[]): string[] | undefined {
  const all = [...new Set(lists.flatMap((list) => list ?? []))];
  return all.length ? all : undefined;
}
