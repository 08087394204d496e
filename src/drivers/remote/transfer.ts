// A run as one commit: its files before and after, its transcript, and a manifest. Its messages are another.

import { readFileSync } from "node:fs";
import { ifExists, writeAtomically } from "../../base/files.ts";
import { among, boolean, fields, number, optional, text, texts } from "../../base/shape.ts";
import { type Kind, parseStored, storedText } from "../../base/stored.ts";
import type { Usage } from "../../contract/run.ts";
import { isObject } from "../../contract/values.ts";
import { type Entry, entryOf, FOLDER, REGULAR } from "../../git/entry.ts";
import type { Repository } from "../../git/repository.ts";
import type { Spend } from "../../rules/budget.ts";
import type { Outcome } from "../../rules/lifecycle/state.ts";
import type { Hosted, Plan, RunRecord } from "../../store/record.ts";
import {
  formatOfPlan,
  HOSTED_FIELDS,
  isUsage,
  PLAN_FIELDS,
  PLAN_FORMATS,
  RESULT_FIELDS,
} from "../../store/record-shape.ts";
import type { Store } from "../../store/store.ts";
import type { Trees } from "../../work/isolated/transit.ts";
import type { RemoteStore } from "./remote-store.ts";

/** What the user's side asks for. No worker changes it. */
export interface Assignment extends Hosted {
  stretch: string;
  name: string;
  /** Its `cwd` is relative to the project, and its skills are names. */
  plan: Omit<Plan, "project">;
  /** The usage from which its time and turn limits count. */
  from: Usage;
  /** The usage at which it must come back for more. */
  allowance: Partial<Spend>;
}

/** How far the workers have come. */
export interface Progress
  extends Pick<
    RunRecord,
    | "inbox"
    | "usage"
    | "evidence"
    | "warnings"
    | "refusedHosts"
    | "notes"
    | "hints"
    | "output"
    | "interrupted"
    | "fallback"
  > {
  /** Temporal's count of the workers that have had it. A lower one can never take it from a higher. */
  attempt: number;
  tools: readonly string[];
  /** How many of the messages sent after it are in `inbox` or the transcript. */
  steers: number;
  /** Set while all that is left is to check the child's answer. */
  isAnswered?: boolean;
  outcome?: Outcome;
}

/** The part of a run's progress that goes from its record as it is, in either direction. */
export function progressIn({ usage, evidence, warnings, refusedHosts, fallback, plan }: RunRecord) {
  return { usage, evidence, warnings, refusedHosts, fallback, tools: plan.tools };
}

export interface RunTransfer {
  assignment: Assignment;
  progress: Progress;
  trees: Trees;
  /** By their names in the run's folder. */
  files: Record<string, Buffer>;
}

/** The file calls the assignment `brief`. */
const MANIFEST_KIND: Kind<{ brief: Assignment; progress: Progress }> = {
  name: "manifest",
  ...PLAN_FORMATS,
  formatFor: ({ brief }) => formatOfPlan(brief.plan),
  shape: fields({
    brief: fields<Assignment>({
      ...HOSTED_FIELDS,
      stretch: text,
      name: text,
      plan: fields(PLAN_FIELDS),
      from: isUsage,
      allowance: isObject,
    }),
    progress: fields<Progress>({
      ...RESULT_FIELDS,
      attempt: number,
      tools: texts,
      steers: number,
      isAnswered: optional(boolean),
      outcome: optional(
        fields({
          status: among("completed", "failed", "paused", "stopped"),
          reason: optional(text),
          error: optional(text),
          limit: optional(fields({ retryAt: number, isGuess: boolean })),
        }),
      ),
    }),
  }),
};

const MANIFEST = "manifest.json";
const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

const filesOf = (store: Store, id: string): Record<string, string> => ({
  "session.jsonl": store.transcriptFile(id),
  "journal.jsonl": store.journalFile(id),
  "answer.md": store.answerFile(id),
});

/** Synchronous, so that the files are of one moment. */
export function readRunFiles(store: Store, id: string): RunTransfer["files"] {
  const files = Object.entries(filesOf(store, id)).map(([name, file]) => [
    name,
    name === "journal.jsonl" ? Buffer.from(store.journal(id).withoutProgress()) : ifExists(() => readFileSync(file)),
  ]);
  return Object.fromEntries(files.filter(([, bytes]) => bytes));
}

export function writeRunFiles(store: Store, id: string, { files }: RunTransfer): void {
  for (const [name, file] of Object.entries(filesOf(store, id))) if (files[name]) writeAtomically(file, files[name]);
}

/** A commit of these trees and files alone. It has none of the history that they have in `repo`. */
export async function commitOf(
  repo: Repository,
  message: string,
  { trees = {}, files = {} }: { trees?: Record<string, string>; files?: RunTransfer["files"] },
  parent?: string,
): Promise<string> {
  const entries: [string, Entry][] = [
    ...Object.entries(trees).map(([name, blob]): [string, Entry] => [name, { mode: FOLDER, blob }]),
    ...Object.entries(files).map(([name, bytes]): [string, Entry] => [name, entryOf(REGULAR, bytes)]),
  ].filter(([, { blob }]) => blob !== EMPTY_TREE);
  const [commit = ""] = await repo.commit([{ message, files: entries, parents: [parent] }], {
    blobs: Object.values(files),
  });
  return commit;
}

export function pack(repo: Repository, transfer: RunTransfer, parent: string): Promise<string> {
  const { assignment, progress, trees, files } = transfer;
  const manifest = Buffer.from(storedText(MANIFEST_KIND, { brief: assignment, progress }));
  return commitOf(repo, `Turn ${progress.usage.turns}`, { trees, files: { ...files, [MANIFEST]: manifest } }, parent);
}

async function contentsOf(repo: Repository, commit: string): Promise<Omit<RunTransfer, "assignment" | "progress">> {
  const entries = await repo.files(commit, false);
  const tree = (name: string): string => entries.get(name)?.blob ?? EMPTY_TREE;
  const plain = [...entries].filter(([, { mode }]) => mode === REGULAR);
  const contents: Buffer[] = [];
  for await (const bytes of repo.read(plain.map(([, { blob }]) => blob))) contents.push(bytes);
  return {
    trees: { before: tree("before"), after: tree("after") },
    files: Object.fromEntries(contents.map((bytes, index) => [plain[index]?.[0], bytes])),
  };
}

export async function unpack(repo: Repository, commit: string): Promise<RunTransfer> {
  const { trees, files } = await contentsOf(repo, commit);
  const { [MANIFEST]: manifest, ...rest } = files;
  const stored = parseStored(MANIFEST_KIND, `${MANIFEST} of commit ${commit}`, String(manifest));
  return { assignment: stored.brief, progress: stored.progress, trees, files: rest };
}

/** Messages for a run that is out. They go through git, since they may be long and may hold anything. */
const MESSAGES: Kind<{ stretch: string; messages: readonly string[] }> = {
  name: "list of messages",
  format: 1,
  shape: fields({ stretch: text, messages: texts }),
};

const MESSAGES_FILE = "messages.json";

/** `messages` are all of the stretch's so far, so sending them twice does no harm. */
export async function sendMessages(
  remoteStore: RemoteStore,
  stretch: string,
  messages: readonly string[],
): Promise<void> {
  const files = { [MESSAGES_FILE]: Buffer.from(storedText(MESSAGES, { stretch, messages })) };
  await remoteStore.put("messages", await commitOf(remoteStore.repo, "Messages", { files }));
}

export async function fetchMessages(remoteStore: RemoteStore, stretch: string): Promise<string[]> {
  const commit = await remoteStore.fetch("messages");
  if (!commit) return [];
  const { files } = await contentsOf(remoteStore.repo, commit);
  const sent = parseStored(MESSAGES, `${MESSAGES_FILE} of commit ${commit}`, String(files[MESSAGES_FILE]));
  return sent.stretch === stretch ? [...sent.messages] : [];
}
