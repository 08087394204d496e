import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import type { SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { textIfExists, writeAtomically } from "../base/files.ts";
import type { JournaledCall } from "../store/journal.ts";
import { attempt } from "../text/plain.ts";
import type { Sdk } from "./host.ts";

/** Pi leaves a reply that broke off out of the conversation, and its calls with it. */
const brokeOff = ({ stopReason }: { stopReason: string }): boolean =>
  stopReason === "aborted" || stopReason === "error";

/** The last reply's tool calls that have no result, and where that reply stands. */
function pendingCalls(branch: readonly SessionEntry[]): { at: number; calls: { id: string; name: string }[] } {
  const at = branch.findLastIndex((entry) => entry.type === "message" && entry.message.role === "assistant");
  const [reply, ...later] = branch.slice(at).flatMap((entry) => (entry.type === "message" ? entry.message : []));
  if (reply?.role !== "assistant" || brokeOff(reply)) return { at, calls: [] };
  const answered = new Set(later.map((message) => message.role === "toolResult" && message.toolCallId));
  return {
    at,
    calls: reply.content.flatMap((part) => (part.type === "toolCall" && !answered.has(part.id) ? part : [])),
  };
}

/** The entries are kept as they are, system messages too, so that a provider's cached prefix still matches. */
export function conversationOf(manager: Pick<SessionManager, "getBranch">): string {
  const branch = manager.getBranch();
  const { at, calls } = pendingCalls(branch);
  return (calls.length ? branch.slice(0, at) : branch).map((entry) => `${JSON.stringify(entry)}\n`).join("");
}

export function seedTranscript(sdk: Sdk, file: string, cwd: string, conversation: string): void {
  const timestamp = new Date().toISOString();
  const header = { type: "session", version: sdk.CURRENT_SESSION_VERSION, id: randomUUID(), timestamp, cwd };
  writeAtomically(file, `${JSON.stringify(header)}\n${conversation}`);
}

function lostResult(call: JournaledCall | undefined): string {
  if (!call) return "This call did not run: the run was interrupted first.";
  if (!call.result)
    return "The run was interrupted during this call. It may have run, wholly or in part. Check before you repeat it.";
  return `This call ${call.result.ok ? "finished" : "failed"}, but the run was interrupted and only the start of its result is left:\n${call.result.text}`;
}

/**
 * The journaled calls that the reply at `at` can have made. Some servers number the calls of every turn from 0, so an id
 * that an earlier turn used too counts only if the call began after the reply.
 */
function callsSince(branch: readonly SessionEntry[], at: number, journaled: JournaledCall[]): JournaledCall[] {
  const repliedAt = Date.parse(branch[at]?.timestamp ?? "");
  const earlier = branch.slice(0, at).flatMap((entry) => (entry.type === "message" ? entry.message : []));
  const used = new Set(earlier.map((message) => message.role === "toolResult" && message.toolCallId));
  return journaled.filter((call) => !used.has(call.id) || (call.at ?? repliedAt) >= repliedAt);
}

const isEntry = (text: string): boolean => attempt(() => "parentId" in JSON.parse(text)) ?? false;

/**
 * A full disk can tear a line, and Pi then appends the next entry to the stump. It would skip that line when it reads,
 * and with it lose all of the conversation before.
 */
function mend(line: string): string {
  if (isEntry(line)) return line;
  const starts = [...line.matchAll(/\{"type":"/g)].map(({ index }) => index);
  return line.slice(starts.findLast((start) => isEntry(line.slice(start))));
}

/** Parses the file only once, unless Pi's count of entries shows that it has skipped a line. */
function openMended(sdk: Sdk, file: string, cwd: string): SessionManager {
  const open = (): SessionManager => sdk.SessionManager.open(file, undefined, cwd);
  const text = readFileSync(file, "utf8");
  const lines = text.split("\n");
  // Pi rewrites a file of an earlier version as it opens it, and would leave the torn lines out.
  if (attempt(() => JSON.parse(lines[0] ?? "").version) === sdk.CURRENT_SESSION_VERSION) {
    const manager = open();
    if (manager.getEntries().length === lines.filter(Boolean).length - 1) return manager;
  }
  const mended = lines.map(mend).join("\n");
  if (mended !== text) writeAtomically(file, mended);
  return open();
}

/** Opens a child's transcript. Each call that a crash left without a result gets one that says what is known. */
export function openTranscript(sdk: Sdk, file: string, cwd: string, journal: () => JournaledCall[]): SessionManager {
  // Pi would write a new file in several steps, and could not open one that a crash left torn.
  if (!existsSync(file)) seedTranscript(sdk, file, cwd, "");
  const manager = openMended(sdk, file, cwd);
  const branch = manager.getBranch();
  const { at, calls } = pendingCalls(branch);
  const journaled = calls.length ? callsSince(branch, at, journal()) : [];
  for (const { id, name } of calls) {
    const call = journaled.findLast((candidate) => candidate.id === id);
    manager.appendMessage({
      role: "toolResult",
      toolCallId: id,
      toolName: name,
      content: [{ type: "text", text: lostResult(call) }],
      isError: !call?.result?.ok,
      timestamp: Date.now(),
    });
  }
  return manager;
}

/** A reply that did not break off. */
export interface TranscriptReply {
  /** How many entries come before it. */
  at: number;
  repliedAt: number;
  /** The ids of the entries since the reply before it. */
  follows: string[];
  calls: { name: string; args: Record<string, unknown> }[];
  /** Whether it is older than the file, as the parent's replies in a fork's transcript are. */
  isBorrowed: boolean;
}

export interface Transcript {
  replies: TranscriptReply[];
  /** The text of a new transcript that ends just before this reply. */
  before(reply: TranscriptReply): string;
}

/** Reads a transcript without Pi, and changes nothing. Replies that a summary has replaced since are still in it. */
export function readTranscript(file: string): Transcript {
  const parse = (line: string): SessionEntry | undefined => attempt(() => JSON.parse(line));
  const [header, ...entries] = (textIfExists(file) ?? "")
    .split("\n")
    .flatMap((line) => parse(line) ?? parse(mend(line)) ?? []);
  const unvisited = new Map(entries.map((entry) => [entry.id, entry]));
  const branch: SessionEntry[] = [];
  for (let entry = entries.at(-1); entry && unvisited.delete(entry.id); entry = unvisited.get(entry.parentId ?? ""))
    branch.push(entry);
  branch.reverse();
  const replies: TranscriptReply[] = [];
  for (const [at, entry] of branch.entries()) {
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role !== "assistant" || brokeOff(message)) continue;
    const repliedAt = Date.parse(entry.timestamp);
    replies.push({
      at,
      repliedAt,
      follows: branch.slice(replies.at(-1)?.at, at).map(({ id }) => id),
      calls: message.content.flatMap((part) =>
        part.type === "toolCall" ? { name: part.name, args: part.arguments } : [],
      ),
      isBorrowed: repliedAt < Date.parse(header?.timestamp ?? ""),
    });
  }
  // The header keeps its time, which tells the run's own replies from borrowed ones.
  const before = ({ at }: TranscriptReply): string =>
    [{ ...header, id: randomUUID() }, ...branch.slice(0, at)].map((entry) => `${JSON.stringify(entry)}\n`).join("");
  return { replies, before };
}
