// The calls that a parent's model makes.
import { call, type Reply } from "../src/testing/index.ts";
import type { Actor } from "./actor.ts";
import { filesOf, mayHoldUsersEdits } from "./oracle/reports.ts";
import type { Parent } from "./plan.ts";
import type { Run, Stage } from "./stage.ts";
import { SHARED } from "./steps.ts";
import type { Stored } from "./stored.ts";
import { prepareWorkflow, tasksOf } from "./workflow.ts";

export const NO_LIMIT_MS = 600_000;

const manage = (all: object[]): Reply[] =>
  all.length ? [{ calls: all.map((args) => ({ name: "belay_manage", args })) }] : [];

export function launchOf(parent: Parent, stage: Stage): Reply[] {
  const { hears, workflow } = parent;
  if (workflow) return [call("belay_workflow", { ...prepareWorkflow(parent, stage), background: hears === "message" })];
  const launch = call("belay_delegate", { tasks: tasksOf(parent, stage), background: hears !== "foreground" });
  return hears === "wait" ? [launch, call("belay_manage", { action: "wait" })] : [launch];
}

/** A blocked run must go on by itself. */
export const needsResume = ({ status, reason }: Pick<Run, "status" | "reason">): boolean =>
  status !== "completed" && reason !== "blocked";

/**
 * Resumes what is unfinished, or `only` those runs. A workflow is resumed even if it has completed, which must cost
 * nothing. The last follow-up also applies what was held for review.
 */
export function followUpOf(
  { children, workflow }: Parent,
  stored: Stored,
  { only, isLast }: { only?: string[]; isLast?: boolean } = {},
): Reply[] {
  if (workflow && !only) return stored.workflow() ? [call("belay_workflow", { resume: "last" })] : [];
  const runs = stored.runs().filter(({ id }) => only?.includes(id) ?? true);
  const own = children.flatMap(({ name, options }) =>
    runs.filter((run) => run.name === name).map((run) => ({ run, isReviewed: options.apply === false })),
  );
  const resumes = own.flatMap(({ run }) =>
    needsResume(run) ? { action: "resume", id: run.id, timeoutMs: NO_LIMIT_MS } : [],
  );
  const applies = own.flatMap(({ run, isReviewed }) =>
    (isLast || only) && isReviewed && run.changes.state !== "applied" ? { action: "apply", id: run.id } : [],
  );
  return [...manage(resumes), ...manage(applies)];
}

/** The runs whose undo must take back all of their work, and nothing of anyone else's. */
export const undoable = (actors: readonly Actor[], runs: readonly Run[]): Run[] =>
  actors.flatMap(({ child }) => {
    const own = filesOf(child).filter((file) => file !== SHARED || !mayHoldUsersEdits(child));
    const isClear = ({ files, shared }: Run["changes"]): boolean =>
      !shared?.length && files.length > 0 && files.every((file) => own.includes(file));
    return runs.filter(({ name, changes }) => name === child.name && changes.state === "applied" && isClear(changes));
  });

export const undoOf = ({ children }: Parent, runs: readonly Run[]): Reply[] =>
  manage(runs.flatMap(({ id, name }) => (children.some((child) => child.name === name) ? { action: "undo", id } : [])));
