// A patch, file by file, and the two sides of a conflict, as paragraphs.

import type { ConflictedFile } from "../../../runs/service.ts";
import { inert } from "../../../text/plain.ts";
import { type Block, MOST_BYTES } from "../blocks.ts";

const MOST_SIDE_LINES = 200;
const GAP: Block = { text: "", colour: "dim" };

function lineBlock(line: string): Block {
  if (line.startsWith("@@")) return { text: line, colour: "accent" };
  const mark = line.slice(0, 1);
  const colour = mark === "+" ? "toolDiffAdded" : mark === "-" ? "toolDiffRemoved" : "toolDiffContext";
  return { text: line.slice(1).replace(/\r$/, ""), colour, mark: inert(mark) };
}

/** `section` is what follows one "diff --git ". */
function fileBlocks(section: string, landed: readonly string[]): Block[] {
  const [names = "", ...lines] = section.replace(/\n$/, "").split("\n");
  const start = lines.findIndex((line) => line.startsWith("@@"));
  const [header, hunks] = start < 0 ? [lines, []] : [lines.slice(0, start), lines.slice(start)];
  const renamed = header.find((line) => line.startsWith("rename to "))?.slice("rename to ".length);
  const file = renamed ?? names.replace(/^("?)a\/(.*)\1 \1b\/\2\1$/, "$1$2$1");
  const count = (sign: string): string => `${sign}${hunks.filter((line) => line.startsWith(sign)).length}`;
  const facts = header
    .filter((line) => !/^(index|---|\+\+\+|rename to|similarity) /.test(line))
    .map((line) => line.replace(/ mode 100644$/, "").replace(/^Binary files .*/, "binary"));
  const text = [
    file,
    ...(hunks.length ? [`${count("+")} ${count("-")}`] : []),
    ...facts,
    ...(landed.includes(file) ? ["landed"] : []),
  ].join(" · ");
  return [{ text, colour: "mdHeading", mark: "▌ ", file }, ...hunks.map(lineBlock), GAP];
}

/** `landed` are the files that are in the checkout already, while the rest is not. */
export function diffBlocks(patch: Buffer, id: string, landed: readonly string[] = []): Block[] {
  const sections = patch.toString("utf8", 0, MOST_BYTES).split(/(?:^|(?<=\n))diff --git /);
  const blocks = sections
    .slice(1)
    .flatMap((section) => fileBlocks(section, landed))
    .slice(0, -1);
  const cut: Block = { text: `… Cut. "belay diff ${id}" prints all of it.`, colour: "warning" };
  return patch.length > MOST_BYTES ? [...blocks, cut] : blocks;
}

function sideBlocks(title: string, lines: readonly string[], colour: Block["colour"]): Block[] {
  const shown = lines.length > MOST_SIDE_LINES ? [...lines.slice(0, MOST_SIDE_LINES), "…"] : lines;
  return [
    { text: lines.length ? title : `${title}: no lines`, colour: "muted", mark: "  " },
    ...shown.map((text): Block => ({ text, colour, mark: "  │ " })),
  ];
}

function whyNoLines({ missingIn }: ConflictedFile): string {
  if (missingIn === "yours") return "Your files no longer have this file, and the run has changed it.";
  if (missingIn === "runs") return "The run has removed this file, and it has changed in your files.";
  return "Both have changed it, in a way that lines cannot show.";
}

export function conflictBlocks(conflicts: readonly ConflictedFile[]): Block[] {
  if (!conflicts.length) return [{ text: "It no longer conflicts with your files.", colour: "success" }, GAP];
  return conflicts.flatMap((conflict): Block[] => [
    { text: `${conflict.file} · conflict`, colour: "error", mark: "≠ ", file: conflict.file },
    ...(conflict.places.length ? [] : [{ text: whyNoLines(conflict), colour: "muted" as const, mark: "  " }, GAP]),
    ...conflict.places.flatMap(({ yours, runs }) => [
      ...sideBlocks("In your files", yours, "warning"),
      ...sideBlocks("In this run", runs, "toolDiffAdded"),
      GAP,
    ]),
  ]);
}
