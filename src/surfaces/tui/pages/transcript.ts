// A run's transcript, as paragraphs.

import { closeSync, openSync, readSync } from "node:fs";
import { isObject } from "../../../contract/values.ts";
import { textOf } from "../../../pi/child/gate.ts";
import { describeCall } from "../../../pi/child/tools.ts";
import { attempt, counted } from "../../../text/plain.ts";
import { type Block, MOST_BYTES, outputBlock } from "../blocks.ts";

const MOST_EDIT_LINES = 60;

const linesOf = (text: unknown): string[] =>
  typeof text === "string" && text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];

/** One replacement. The lines that both texts begin or end with are its context. */
function replacementBlocks({ oldText, newText }: Record<string, unknown>): Block[] {
  const [before, after] = [linesOf(oldText), linesOf(newText)];
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const marked = (lines: string[], sign: string, colour: Block["colour"]): Block[] => {
    const blocks = lines.slice(0, MOST_EDIT_LINES).map((text): Block => ({ text, colour, mark: `    ${sign}` }));
    const more = lines.length - blocks.length;
    return more ? [...blocks, { text: `… ${counted(more, "more line")}`, colour: "dim", mark: "    " }] : blocks;
  };
  return [
    ...marked(before.slice(0, head), " ", "toolDiffContext"),
    ...marked(before.slice(head, before.length - tail), "-", "toolDiffRemoved"),
    ...marked(after.slice(head, after.length - tail), "+", "toolDiffAdded"),
    ...marked(before.slice(before.length - tail), " ", "toolDiffContext"),
  ];
}

function callBlocks({ name, arguments: given }: Record<string, unknown>): Block[] {
  const { summary, argument } = describeCall(String(name), given);
  const call: Block = { text: summary, colour: "mdHeading", mark: "  ▸ " };
  if (!isObject(given) || (name !== "edit" && name !== "write")) return [call];
  const edits = Array.isArray(given.edits) ? given.edits.filter(isObject) : [given];
  const gap: Block = { text: "⋮", colour: "dim", mark: "    " };
  const shown = (name === "write" ? [{ newText: given.content }] : edits).flatMap((edit, index) => [
    ...(index ? [gap] : []),
    ...replacementBlocks(edit),
  ]);
  return [{ ...call, file: argument }, ...shown];
}

function blocksOf({ role, content, isError, errorMessage }: Record<string, unknown>): Block[] {
  const parts = Array.isArray(content) ? content.filter(isObject) : [];
  const text = typeof content === "string" ? content : textOf(parts as { type: string }[]);
  if (role === "user") return [{ text, colour: "accent", mark: "› " }];
  if (role === "toolResult") return [outputBlock(text, isError ? "error" : "dim")];
  if (role !== "assistant") return [];
  const words = (said: string, colour: Block["colour"]): Block[] => (said ? [{ text: said, colour, mark: "  " }] : []);
  return [
    ...words(text.trim(), "text"),
    ...parts.filter(({ type }) => type === "toolCall").flatMap(callBlocks),
    ...words(String(errorMessage ?? ""), "error"),
  ];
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
