// A run's transcript and its diff, as lines. Whatever a child or a file wrote is made inert here.

import { closeSync, openSync, readSync } from "node:fs";
import { isObject } from "../../contract/values.ts";
import { textOf } from "../../pi/child/gate.ts";
import { describeCall } from "../../pi/child/tools.ts";
import { attempt, clip, counted, inert } from "../../text/plain.ts";
import type { Paint } from "./row.ts";

type Colour = Parameters<Paint["theme"]["fg"]>[0];

/** A paragraph before it is wrapped to a width. */
export interface Block {
  text: string;
  colour: Colour;
  mark?: string;
}

/** A page holds no more than this of a file, so that drawing it never holds up Pi. */
const MOST_BYTES = 400_000;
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

function blocksOf({ role, content, isError, errorMessage }: Record<string, unknown>): Block[] {
  const parts = Array.isArray(content) ? content.filter(isObject) : [];
  const text = typeof content === "string" ? content : textOf(parts as { type: string }[]);
  if (role === "user") return [{ text, colour: "accent", mark: "› " }];
  if (role === "toolResult") return [outputBlock(text, isError ? "error" : "dim")];
  if (role !== "assistant") return [];
  const calls = parts.filter(({ type }) => type === "toolCall");
  const blocks: Block[] = [
    { text: text.trim(), colour: "text", mark: "  " },
    ...calls.map(
      (call): Block => ({
        text: describeCall(String(call.name), call.arguments).summary,
        colour: "mdHeading",
        mark: "  ▸ ",
      }),
    ),
    { text: String(errorMessage ?? ""), colour: "error", mark: "  " },
  ];
  return blocks.filter((block) => block.text);
}

function messageIn(line: string): Record<string, unknown>[] {
  // The first line may be cut, and the last still being written.
  const message = attempt(() => JSON.parse(line).message);
  return isObject(message) ? [message] : [];
}

export function transcriptBlocks(file: string, size: number): Block[] {
  if (!size) return [{ text: "It has not started yet.", colour: "muted" }];
  const buffer = Buffer.alloc(Math.min(size, MOST_BYTES));
  const descriptor = openSync(file, "r");
  try {
    readSync(descriptor, buffer, 0, buffer.length, size - buffer.length);
  } finally {
    closeSync(descriptor);
  }
  const blocks = buffer.toString().split("\n").flatMap(messageIn).flatMap(blocksOf);
  return size > MOST_BYTES ? [{ text: `… The start is in ${file}`, colour: "muted" }, ...blocks] : blocks;
}

export function diffBlocks(patch: Buffer, id: string): Block[] {
  if (!patch.length) return [{ text: "No change has been checkpointed.", colour: "muted" }];
  let inHunk = false;
  const blockOf = (text: string): Block[] => {
    if (text.startsWith("diff --git ")) {
      inHunk = false;
      return [{ text: text.replace(/^diff --git (?:a\/(.*) b\/\1$)?/, "$1"), colour: "mdHeading" }];
    }
    if (text.startsWith("@@")) {
      inHunk = true;
      return [{ text, colour: "accent" }];
    }
    if (!inHunk) return /^(index|---|\+\+\+) /.test(text) ? [] : [{ text, colour: "dim" }];
    const mark = text.slice(0, 1);
    const colour = mark === "+" ? "toolDiffAdded" : mark === "-" ? "toolDiffRemoved" : "toolDiffContext";
    return [{ text: text.slice(1).replace(/\r$/, ""), colour, mark: inert(mark) }];
  };
  const blocks = patch.toString("utf8", 0, MOST_BYTES).replace(/\n$/, "").split("\n").flatMap(blockOf);
  const cut: Block = { text: `… Cut. "belay diff ${id}" prints all of it.`, colour: "warning" };
  return patch.length > MOST_BYTES ? [...blocks, cut] : blocks;
}
