import { Project } from "../changes/project.ts";
import { TreeWatch } from "../changes/tree-watch.ts";
import { isIsolated } from "../contract/run.ts";
import { outputOf, type Validator } from "../evidence/output.ts";
import { addEvidence, type RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";

/** Required evidence that a run lacks. */
export interface Miss {
  kind: "schema" | "evidence";
  detail: string;
}

function treeOf(store: Store, { plan, changes }: RunRecord): Promise<string | undefined> {
  return isIsolated(plan.mode) && changes.commits
    ? new Project(store, plan.project).repo.treeOf(changes.commits.after)
    : new TreeWatch(store, plan.project).now();
}

/** Holds a saved run's answer to its schema, and records what was seen. */
export async function examine(
  store: Store,
  record: RunRecord,
  answer: string,
  validator: () => Promise<Validator>,
): Promise<Miss | undefined> {
  const { schema } = record.plan;
  if (!schema) return undefined;
  const output = outputOf(answer, schema, await validator());
  const ok = "value" in output;
  const detail = ok ? "The answer fits the schema." : output.miss;
  addEvidence(record, { check: "schema", ok, detail, tree: await treeOf(store, record) });
  if (!ok) return { kind: "schema", detail };
  record.output = output.value;
  return undefined;
}
