// Paragraphs, and how they become lines. Whatever a child or a file wrote is made inert here.

import { clip, counted, inert } from "../../text/plain.ts";
import type { Paint } from "./row.ts";

type Colour = Parameters<Paint["theme"]["fg"]>[0];

/** A paragraph before it is wrapped to a width. */
export interface Block {
  text: string;
  colour: Colour;
  mark?: string;
  /** Set on the first paragraph about a file, to which a key can jump. */
  file?: string;
}

/** A page holds no more than this of a file, so that drawing it never holds up Pi. */
export const MOST_BYTES = 400_000;
const RESULT_LINES = 8;

export function wrap({ text, colour, mark = "" }: Block, width: number, { tui, theme }: Paint): string[] {
  const room = Math.max(2, width - mark.length);
  return inert(text)
    .replaceAll("\t", "   ")
    .split("\n")
    .flatMap((line) => (line ? tui.wrapTextWithAnsi(clip(line, 10_000), room) : ""))
    .map((line, index) => theme.fg(colour, (index ? " ".repeat(mark.length) : mark) + line));
}

export function outputBlock(text: string, colour: Colour): Block {
  const lines = text.trimEnd().split("\n");
  const hidden = lines.length > RESULT_LINES ? [`… ${counted(lines.length - RESULT_LINES, "earlier line")}`] : [];
  const shown = lines.slice(-RESULT_LINES).map((line) => clip(line, 300));
  return { text: [...hidden, ...shown].join("\n"), colour, mark: "    " };
}
