// Carries an edit over to another version of its file. Git's merge gives up when two changes touch neighbouring lines.
// This gives up only when the edit changes a line that the other version lacks, or lies in the midst of such lines.

import { diffArrays } from "diff";

/** Comparing costs the square of this. Texts that differ in more lines match only at their two ends. */
const MOST_DIFFERENCES = 4000;
const NONE = -1;

/** The lines from `start` up to `end` give way to those from `newStart` up to `newEnd`. */
type Hunk = Record<"start" | "end" | "newStart" | "newEnd", number>;

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** For each line of `a`, its index in `b`, or `NONE`. */
function placesIn(a: readonly string[], b: readonly string[]): number[] {
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const places = a.map((_, at) => (at < head ? at : at >= a.length - tail ? at + b.length - a.length : NONE));
  const middle = (lines: readonly string[]): string[] => lines.slice(head, lines.length - tail);
  let [x, y] = [head, head];
  for (const { added, removed, count } of diffArrays(middle(a), middle(b), { maxEditLength: MOST_DIFFERENCES }) ?? []) {
    if (added) y += count;
    else if (removed) x += count;
    else for (const end = x + count; x < end; ) places[x++] = y++;
  }
  return places;
}

/** Lines that are added before a block which starts as they do seem to be inside it. This moves them to its edge. */
function slidUp(hunk: Hunk, after: readonly string[], isKept: (at: number) => boolean, least: number): Hunk {
  const { start, end, newStart, newEnd } = hunk;
  if (start < end || isKept(start)) return hunk;
  for (let by = 0; start - by >= least; by++) {
    if (isKept(start - by - 1))
      return { start: start - by, end: end - by, newStart: newStart - by, newEnd: newEnd - by };
    if (after[newStart - by - 1] !== after[newEnd - by - 1]) break;
  }
  return hunk;
}

function hunksOf(before: readonly string[], after: readonly string[], isKept: (at: number) => boolean): Hunk[] {
  const hunks: Hunk[] = [];
  let [start, newStart] = [0, 0];
  for (const [end, newEnd] of [...placesIn(before, after), after.length].entries()) {
    if (newEnd === NONE) continue;
    if (start < end || newStart < newEnd)
      hunks.push(slidUp({ start, end, newStart, newEnd }, after, isKept, hunks.at(-1)?.end ?? 0));
    [start, newStart] = [end + 1, newEnd + 1];
  }
  return hunks;
}

/** `onto` with the change from `before` to `after`, or undefined if that needs lines which `onto` lacks. */
export function carryLines(before: string, after: string, onto: string): string | undefined {
  const [old, changed, target] = [linesOf(before), linesOf(after), linesOf(onto)];
  const places = placesIn(old, target);
  const placeOf = (at: number): number => (at < 0 ? NONE : (places[at] ?? target.length));
  const isKept = (at: number): boolean => places[at] !== NONE;
  const parts: string[][] = [];
  let done = 0;
  for (const { start, end, newStart, newEnd } of hunksOf(old, changed, isKept)) {
    const [removed, added] = [places.slice(start, end), changed.slice(newStart, newEnd)];
    let at = placeOf(start);
    if (removed.every((place) => place === NONE)) {
      // What `onto` has between the nearest lines that both have.
      let [above, below] = [start - 1, end];
      while (!isKept(above)) above--;
      while (!isKept(below)) below++;
      const between = target.slice(placeOf(above) + 1, placeOf(below)).join("");
      const isMadeAlready = added.length ? `\n${between}`.includes(`\n${added.join("")}`) : !between;
      if (isMadeAlready) continue;
      if (removed.length || (above < start - 1 && below > end)) return undefined;
      at = above === start - 1 && (below > end || end < old.length) ? placeOf(above) + 1 : placeOf(below);
    } else if (removed.some((place, nth) => place === NONE || place !== at + nth)) return undefined;
    if (at < done) return undefined;
    parts.push(target.slice(done, at), added);
    done = at + removed.length;
  }
  const lines = [...parts, target.slice(done)].flat();
  // A last line with no line end would run into one that is put after it.
  return lines.slice(0, -1).every((line) => line.endsWith("\n")) ? lines.join("") : undefined;
}
