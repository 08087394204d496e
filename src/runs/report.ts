// A run's record as others see it.

import { existsSync } from "node:fs";
import { suspendedText } from "../base/waiting.ts";
import {
  ANSWER_LIMIT,
  hasUnappliedWork,
  isActive,
  isIsolated,
  type Report,
  type Run,
  type Warning,
  waitsForQuota,
} from "../contract/run.ts";
import { driverOf, isUnattended } from "../drivers/choose.ts";
import { toText } from "../git/paths.ts";
import { landedFiles } from "../rules/lifecycle/changes.ts";
import { movedRefsText } from "../rules/refs.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { attempt, clip, listed, oneLine } from "../text/plain.ts";
import { Workspace } from "../work/isolated/workspace.ts";
import { Project, repositoryOf } from "../work/project.ts";
import { rivalsOf } from "./steps/held.ts";
import { earlierTextFile } from "./supervisor/earlier-text.ts";

/** A run's workspace, while it exists. */
export function workspaceOf(store: Store, { id, plan }: RunRecord): string | undefined {
  const workspace = isIsolated(plan.mode) ? new Workspace(new Project(store, plan.project), id) : undefined;
  return workspace?.exists ? workspace.root : undefined;
}

/** Tells one result from every other. The time is part of it because the first release does not count its results. */
export const resultKeyOf = ({ id, results, usage }: Pick<RunRecord, "id" | "results" | "usage">): string =>
  results === undefined ? `${id} ${usage.ms}` : `${id} ${usage.ms} #${results}`;

export function changesOf({
  changes: { state, files, shared = [], alsoOwn = [], partlyUndone },
}: RunRecord): Run["changes"] {
  if (!shared.length) return { state, files: [...files] };
  const unknown = new Set(shared.map(toText)).difference(new Set(partlyUndone ? [] : alsoOwn.map(toText)));
  return { state, files: files.filter((file) => !unknown.has(file)), shared: shared.map(toText) };
}

/** A warning about a passed `verify`, or about changes, goes with them. */
export function warningsOf({ warnings = [], evidence, changes, movedRefs = [] }: RunRecord): Warning[] {
  const isGone = ["none", "undone", "discarded"].includes(changes.state);
  const isOver: Record<string, boolean> = {
    "verify-blind": !evidence.some(({ check, ok }) => check === "verify" && ok),
    "base-fails": !evidence.some(({ check, ok }) => check === "verify" && !ok),
    "tests-changed": isGone,
    "tests-prove-nothing": isGone,
    "install-needed": isGone,
    "merged-conflict": isGone,
    "branch-changed": isGone,
  };
  const shared = !isGone || changes.partlyUndone ? (changes.shared ?? []).map(toText) : [];
  const derived = {
    "refs-moved": movedRefsText(movedRefs),
    "shared-files":
      shared.length > 0 &&
      `These files may hold work that is not the child's, so "undo" leaves them: ${listed(shared, 10)}.`,
  };
  return [
    ...Object.entries(derived).flatMap(([code, text]) => (text ? { code, text } : [])),
    ...warnings.filter(({ code }) => !isOver[code]),
  ];
}

/** A step goes on with its workflow. */
export function wakerOf(store: Store, record: RunRecord): Report["waker"] {
  if (!record.workflow || record.status !== "paused") return store.wakes.wakerOf(record);
  const [workflow] = attempt(() => [store.workflows.read(record.workflow ?? "")]) ?? [];
  if (!workflow || !["quota", "crash", "shutdown"].includes(record.reason ?? "")) return undefined;
  return workflow.status === "running"
    ? waitsForQuota(record)
      ? "process"
      : undefined
    : store.wakes.wakerOf(workflow);
}

function notesOf(store: Store, record: RunRecord, rival: string | undefined): string[] {
  const { id, status, waitsFor, isCostUnknown, storeError, changes } = record;
  const { maxCost } = record.plan;
  const earlier = earlierTextFile(store, id);
  return [
    isActive(record) && suspendedText(store.ownerOf(id)),
    waitsFor && `It ${isActive(record) ? "is" : "was"} waiting for ${waitsFor}.`,
    !isActive(record) &&
      hasUnappliedWork(record) &&
      changes.commits?.landed &&
      'Some of its changes landed earlier, and only the rest is held. "undo" takes back what landed.',
    record.reason === "budget" &&
      maxCost !== undefined &&
      record.usage.cost - (record.costAtResume ?? 0) >= maxCost &&
      `It has reached its own cap of $${maxCost}. A resume allows it that much again.`,
    isCostUnknown &&
      'Its cost is unknown, since its model lacks a price. "maxCost" does not count it, and "maxTokens" does.',
    status === "completed" && existsSync(earlier) && `It wrote much more before its answer. That text is in ${earlier}`,
    ...record.notes,
    rival &&
      hasUnappliedWork(record) &&
      `It is held, since run ${rival} is applied. To use it in that one's place, "undo" that run and "apply" this one.`,
    ...(record.hints ?? []),
    storeError && oneLine(`Its state could not be stored: ${storeError}`, 400),
    ...(driverOf(record.plan).notes?.(record, isUnattended(store, record)) ?? []),
  ].flatMap((note) => note || []);
}

const isoOf = (time: number | undefined): string | undefined =>
  time === undefined ? time : new Date(time).toISOString();

/** The first release stored only how long a run worked. */
export const endOf = (record: RunRecord): number | undefined =>
  isActive(record) ? undefined : (record.endedAt ?? record.createdAt + record.usage.ms);

export function reportOf(store: Store, record: RunRecord): Report {
  const { id, name, plan, status, reason, error, changes, interrupted, evidence, usage, question } = record;
  const obstacle = status === "paused" ? store.wakes.read(record.workflow ?? id)?.obstacle : undefined;
  const rival = rivalsOf(store, record)[0]?.id;
  const landed = changes.commits?.landed && landedFiles(changes);
  const notes = [...(obstacle ? [obstacle] : []), ...notesOf(store, record, rival)];
  const resultKey = isActive(record) ? undefined : resultKeyOf(record);
  const fits = status === "completed" || evidence.some(({ check, ok }) => check === "schema" && ok);
  const run = {
    id,
    name,
    task: record.task ?? name,
    agent: plan.agent,
    model: record.fallback ?? plan.model,
    mode: plan.mode,
    status,
    reason,
    error,
    startedAt: isoOf(record.createdAt),
    endedAt: isoOf(endOf(record)),
    retryAt: status === "stopped" ? undefined : isoOf(record.retryAt),
    question,
    answer: clip(store.readAnswer(id), ANSWER_LIMIT),
    answerFile: store.answerFile(id),
    output: fits ? record.output : undefined,
    tools: plan.tools,
    changes: changesOf(record),
    checkpoint: changes.commits && { repo: repositoryOf(store, plan.project), commit: changes.commits.after },
    workspace: workspaceOf(store, record),
    interrupted,
    evidence,
    warnings: warningsOf(record),
    usage,
  };
  const waker = wakerOf(store, record);
  const { waitsFor, workflow } = record;
  // A copy, without the fields that are unset.
  return JSON.parse(JSON.stringify({ run, notes, waker, waitsFor, obstacle, workflow, rival, landed, resultKey }));
}

export function recentCalls(store: Store, id: string): string[] {
  const mark = (ok: boolean | undefined): string => (ok ? "" : ok === false ? " (failed)" : " (no result)");
  const calls = store.journal(id).calls().slice(-8);
  return calls.map(({ summary, result }) => summary + mark(result?.ok));
}
