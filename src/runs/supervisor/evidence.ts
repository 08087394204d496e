// Gathers what a finished child's run shows, for the rules of `evidence/` to judge.

import { statSync } from "node:fs";
import { glob } from "node:fs/promises";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isIsolated } from "../../contract/run.ts";
import type { ParentServices } from "../../drivers/child.ts";
import type { WorkingDirectory } from "../../drivers/driver.ts";
import { toText } from "../../git/paths.ts";
import type { Call } from "../../rules/evidence/claims.ts";
import { outputOf } from "../../rules/evidence/output.ts";
import { asksForEvidence, type Finding, judge } from "../../rules/evidence/rules.ts";
import { canWrite, capabilityOf } from "../../rules/rights/capability.ts";
import { isWriteDenied } from "../../rules/rights/path-scope.ts";
import type { Lease } from "../../store/lease.ts";
import type { Plan, RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { listed } from "../../text/plain.ts";
import { protectedAmong } from "../../work/checks/protect.ts";
import { Project } from "../../work/project.ts";
import { TreeWatch } from "../../work/tree-watch.ts";

/** Required evidence that a run lacks. */
export interface Miss {
  kind: "schema" | "evidence";
  detail: string;
}

export const needsEvidence = ({ schema, evidence }: Plan): boolean => Boolean(schema) || asksForEvidence(evidence);

function callsOf(store: Store, id: string): Call[] {
  return store
    .journal(id)
    .calls()
    .flatMap(({ tool, argument, result }) => {
      const can = capabilityOf(tool);
      if (can === "ask" || !result) return [];
      const kind = can === "write" || can === "shell" || can === "other" ? can : "look";
      return { tool, kind, ok: result.ok, argument };
    });
}

/** A writer's artifact must be its own work, and an isolated writer's must be among what lands. */
async function findArtifact(
  { plan, changes, createdAt }: RunRecord,
  pattern: string,
  directory: WorkingDirectory,
): Promise<string | undefined> {
  // What an `inspect` child makes is thrown away, so only the checkout can hold its artifact.
  const cwd = plan.mode === "inspect" ? plan.cwd : directory.cwd;
  if (plan.mode !== "inspect") await directory.open();
  const changed = new Set(changes.files);
  for await (const file of glob(pattern, { cwd })) {
    const stat = statSync(join(cwd, file), { throwIfNoEntry: false });
    if (!stat?.isFile()) continue;
    if (!canWrite(plan) || changed.has(relative(plan.project, join(plan.cwd, file)))) return file;
    // No checkpoint covers an ignored file that a command wrote.
    if (!isIsolated(plan.mode) && stat.mtimeMs > createdAt) return file;
  }
  return undefined;
}

/** A run that asked for no evidence is never made to wait for a snapshot. */
async function treeOf({ store, record: { plan, changes }, waiter }: Lease): Promise<string | undefined> {
  if (needsEvidence(plan) && !isIsolated(plan.mode)) return new TreeWatch(store, plan.project, waiter).now();
  return changes.commits && new Project(store, plan.project).repo.treeOf(changes.commits.after).catch(() => undefined);
}

/** What has landed before was either checked then, or applied by someone who chose to. */
async function protection({ store, record: { plan, changes } }: Lease): Promise<Finding[]> {
  // A direct child's changes are in the checkout already, so its rules for paths bind its file tools alone.
  const scopes = isIsolated(plan.mode) && plan.scopes?.edit && plan.scopes.write ? plan.scopes : undefined;
  if (!(plan.protect || scopes) || !changes.commits) return [];
  const { repo } = new Project(store, plan.project);
  const { landed, before, after } = changes.commits;
  const edited = (await repo.edits(landed ?? before, after)).map(({ path }) => path);
  const outOfScope = edited
    .map(toText)
    .filter(
      (file) =>
        scopes && isWriteDenied({ inProject: file, absolute: `${plan.project}/${file}`, home: homedir() }, scopes),
    );
  const files = [
    ...new Set([...(plan.protect ? await protectedAmong(repo, plan.protect, edited) : []), ...outOfScope]),
  ];
  const detail = files.length
    ? `These files are protected, and must be as they were: ${listed(files, 12)}.`
    : "No protected file changed.";
  return [{ check: "protect", ok: !files.length, detail, required: true }];
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value ? Object.values(value).flatMap(textsIn) : [];
}

/** Holds a saved run's answer to its schema and its agent's rules, and records what was seen. */
export async function examine(
  lease: Lease,
  parent: ParentServices,
  answer: string,
  directory: WorkingDirectory,
): Promise<Miss | undefined> {
  const { store, record } = lease;
  // A side answer speaks of another run's work.
  if (record.asideOf) return undefined;
  const { plan } = record;
  const findings: Finding[] = [];
  let prose = answer;
  if (plan.schema) {
    const output = outputOf(answer, plan.schema, await parent.validator());
    const ok = "value" in output;
    findings.push({ check: "schema", ok, detail: ok ? "The answer fits the schema." : output.miss, required: true });
    if (ok) {
      lease.set({ output: output.value });
      // After a first line, since a field's text is no report of the child's own work.
      prose = ["JSON", ...textsIn(output.value)].join("\n");
    }
  }
  const artifacts = new Map<string, string | undefined>();
  if (plan.evidence?.mode !== "none")
    for (const pattern of plan.evidence?.artifacts ?? [])
      artifacts.set(pattern, await findArtifact(record, pattern, directory));
  let calls: Call[] | undefined;
  const seen = {
    answer,
    prose,
    artifacts,
    isWriter: canWrite(plan),
    hasVerify: Boolean(plan.verify),
    changedFiles: record.changes.files.length > 0,
    get calls(): Call[] {
      calls ??= callsOf(store, record.id);
      return calls;
    },
  };
  findings.push(...(await protection(lease)), ...judge(seen, plan.evidence));
  if (!findings.length) return undefined;

  const tree = await treeOf(lease);
  for (const { check, ok, detail } of findings) lease.addEvidence({ check, ok, detail, tree });
  const misses = findings.filter(({ ok, required }) => required && !ok);
  if (!misses.length) return undefined;
  // No `verify` runs on this answer, and an earlier one must not pass for it.
  lease.dropEvidence(({ check }) => check === "verify");
  return {
    kind: misses[0]?.check === "schema" ? "schema" : "evidence",
    detail: misses.map(({ detail }) => detail).join(" "),
  };
}
