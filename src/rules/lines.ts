// Whether an edit is still in a file that has changed since. A merge cannot say that, because it conflicts with any
// change on the next line. These count whole lines, in any order, and take a missing file for one with no lines.

/** An edit's text before and after it, and the file now. */
export type Versions = Record<"before" | "after" | "now", string | undefined>;

function countLines(text: string | undefined): Map<string, number> {
  const counts = new Map<string, number>();
  for (const line of text?.split(/\r?\n/) ?? []) if (line.trim()) counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}

/** For each line that the edit added or removed, whether that still stands. */
function traceOf(versions: Versions): Record<"added" | "removed", boolean[]> {
  const [before, after, now] = [countLines(versions.before), countLines(versions.after), countLines(versions.now)];
  const growth = (counts: Map<string, number>, line: string): number =>
    Math.sign((counts.get(line) ?? 0) - (before.get(line) ?? 0));
  const lines = [...new Set([...before.keys(), ...after.keys()])];
  const standing = (sign: number): boolean[] =>
    lines.filter((line) => growth(after, line) === sign).map((line) => growth(now, line) === sign);
  return { added: standing(1), removed: standing(-1) };
}

/** Whether some of the edit is left. One that only moves lines about cannot be followed, and counts as left. */
export function isPartlyLeft(versions: Versions): boolean {
  const { added, removed } = traceOf(versions);
  const judged = added.length ? added : removed;
  return !judged.length || judged.includes(true);
}

/** Whether some of the edit has been taken back or written over. */
export function isPartlyLost(versions: Versions): boolean {
  const { added, removed } = traceOf(versions);
  return [...added, ...removed].includes(false);
}
