// Some models write their report beside their last tool call, and end with a word such as "see above".

import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../../base/files.ts";
import type { Store } from "../../store/store.ts";
import { attempt } from "../../text/plain.ts";

const LEAST_REPORT = 200;
const POINTS_BACK =
  /\b(see|as|report\w*|summar\w+|findings?|results?|details?|provided|given|shown|described)\b.{0,40}\b(above|earlier|previous)\b/is;

/** Holds a long text that the child wrote before a much shorter answer. */
export const earlierTextFile = (store: Store, id: string): string => join(dirname(store.answerFile(id)), "earlier.md");

/** The run's answer, given the child's final reply and its longest. That one joins the answer, or else goes into `file`. */
export function withEarlierText(final: string, longest: string, file: string): string {
  const report = longest.trim();
  const mayBeReport = report.length >= Math.max(LEAST_REPORT, 2 * final.length);
  const joins = mayBeReport && POINTS_BACK.test(final);
  attempt(() => (mayBeReport && !joins ? writeAtomically(file, report) : rmSync(file, { force: true })));
  return joins ? `${report}\n\n${final}` : final;
}
