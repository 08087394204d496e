import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** The parser of bash's syntax. It loads at the first call, since many sessions run no command. */
export const shellParser = (): typeof import("unbash") => require("unbash");

const MOST_DEPTH = 24;

/** The parser reads the rest of a text again for each level of substitution, so it gets none that is nested deeper. */
export function shallowStart(text: string): string {
  let depth = 0;
  for (const { 0: mark, index } of text.matchAll(/[$<>]\(|\$\{|[)}]/g)) {
    depth = Math.max(0, depth + (mark.length > 1 ? 1 : -1));
    if (depth > MOST_DEPTH) return text.slice(0, index);
  }
  return text;
}
