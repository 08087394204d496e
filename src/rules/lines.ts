// Whether an edit is still in a file that has changed since. A merge cannot say that, because it conflicts with any
// change on the next line. These count whole lines, and take a missing file for one with no lines.

/** An edit's text before and after it, and the file now. */
export type Versions = Record<"before" | "after" | "now", string | undefined>;

/** Lines such as "}" are everywhere, and say nothing of who wrote them. */
const linesOf = (text = ""): string[] => text.split(/\r?\n/).filter((line) => /\w/.test(line));

/** For an edit that only moves lines, or adds such as "}". */
const pairsOf = (text = ""): string[] => text.split("\n").map((line, at, all) => `${all[at - 1]}\n${line}`);

function counted(parts: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const part of parts) counts.set(part, (counts.get(part) ?? 0) + 1);
  return counts;
}

/** For each part that the edit added or removed, whether that still stands. */
function traceOf(versions: Versions, partsOf = linesOf): Record<"added" | "removed", boolean[]> {
  const count = (name: keyof Versions): Map<string, number> => counted(partsOf(versions[name]));
  const [before, after, now] = [count("before"), count("after"), count("now")];
  const growth = (counts: Map<string, number>, part: string): number =>
    Math.sign((counts.get(part) ?? 0) - (before.get(part) ?? 0));
  const standing = (sign: number, parts: string[]): boolean[] =>
    parts.filter((part) => growth(after, part) === sign).map((part) => growth(now, part) === sign);
  // A line that the file had already may come again from anyone, so new ones count if there are any.
  const fresh = [...after.keys()].filter((part) => !before.has(part));
  const trace = {
    added: standing(1, fresh.length ? fresh : [...after.keys()]),
    removed: standing(-1, [...before.keys()]),
  };
  return trace.added.length || trace.removed.length || partsOf === pairsOf ? trace : traceOf(versions, pairsOf);
}

/** Whether some of the edit is left. */
export function isPartlyLeft(versions: Versions): boolean {
  const { added, removed } = traceOf(versions);
  return (added.length ? added : removed).includes(true);
}

/** Whether some of the edit has been taken back or written over. */
export function isPartlyLost(versions: Versions): boolean {
  const { added, removed } = traceOf(versions);
  return [...added, ...removed].includes(false);
}

/** Whether `copy` has most of the words of `original`, as a copy does that has been edited a little. */
export function resembles(original: string, copy: string): boolean {
  const [own, theirs] = [new Set(original.match(/\w+/g)), new Set(copy.match(/\w+/g))];
  return own.size > 0 && own.intersection(theirs).size * 2 >= own.size;
}
