// What a launch's report, and `belay doctor`, say about the tools that a child was and was not given.

import type { Profile } from "../../agents/profile.ts";
import { hasWorkspace } from "../../contract/run.ts";
import { capabilityOf, KNOWN_TOOLS } from "../../rules/rights/capability.ts";
import type { Decision, Grant, TaskRights } from "../../rules/rights/grant.ts";
import { splitEntries } from "../../rules/rights/policy.ts";
import { describeScopes, SCOPABLE } from "../../rules/rights/scope.ts";
import { deniesAnyOf, readToolName } from "../../rules/rights/tool-names.ts";
import { slipOf } from "../../text/nearest.ts";
import { listed, oneLine } from "../../text/plain.ts";
import type { Launcher } from "./launcher.ts";

/** One sentence for each reason. */
export function notGranted(decisions: readonly Decision[]): string[] {
  const namesOf = (some: readonly Decision[]): string[] => some.map(({ tool }) => tool);
  const byRule = Map.groupBy(decisions, ({ rule }) => rule);
  return [...byRule].map(([rule, some]) => `Not granted, as ${rule}: ${listed(namesOf(some), 12)}.`);
}

/** The tools that its file grants and it lacks are left out: they are in the warning `narrowed`. */
export function notesOn({ mode, tools, decisions, lost, scopes }: Grant, task: TaskRights): string[] {
  const unconfined = hasWorkspace(mode) ? tools.filter((tool) => capabilityOf(tool) === "other") : [];
  const scoped = Map.groupBy(
    SCOPABLE.filter((tool) => tools.includes(tool) && scopes?.[tool]),
    (tool) => oneLine(describeScopes(scopes?.[tool] ?? []), 400),
  );
  const held = listed(tools, 12) || "nothing";
  return [
    ...notGranted(decisions.filter((decision) => decision.surprising && !lost.includes(decision))),
    ...[...scoped].map(([rules, some]) => `Its use of ${some.join(" and ")} is limited. ${rules}`),
    ...(unconfined.length ? [`Unconfined, so able to act outside the workspace: ${listed(unconfined, 12)}.`] : []),
    ...(task.tools?.some((entry) => entry.startsWith("+"))
      ? [`"tools" is an exact list, and "+" does not add to the agent's own. The child holds only: ${held}.`]
      : []),
  ];
}

/**
 * A sentence for the denials of the policy, the agent or the task that match no tool of this Pi. Such a denial may be
 * meant for another set-up, but it may also be a slip that leaves a tool granted. `held` are the child's tools.
 */
export function unmatchedDenials(
  profile: Profile,
  launcher: Launcher,
  held: readonly string[],
  task: TaskRights = {},
): string[] {
  const tools = [...launcher.tools().callable, ...KNOWN_TOOLS];
  const matches = (entry: string): boolean => deniesAnyOf(entry, tools);
  const denials = [
    ...launcher.settings.policy.tools.deny.map(({ entry, file }) => ({ shown: `-${entry}`, means: [entry], file })),
    ...(profile.writtenDenials ?? []).map((means) => ({ shown: means[0] ?? "", means, file: profile.file })),
    ...splitEntries(task.tools).deny.map((entry) => ({ shown: `-${entry}`, means: [entry], file: "the task" })),
  ].filter(({ means }) => !means.some(matches));
  return [...Map.groupBy(denials, ({ file }) => file)].map(([file, some]) => {
    const names = [...new Set(some.map(({ shown }) => `"${oneLine(shown, 80)}"`))];
    const meant = some.flatMap(({ means: [written = ""] }) => slipOf(readToolName(written).name, held) ?? []);
    const [noun, verb] = names.length > 1 ? ["denials", "match"] : ["denial", "matches"];
    const outcome = meant.length ? `, so it holds "${[...new Set(meant)].join('" and "')}"` : " of this Pi";
    return `The ${noun} ${listed(names, 12)} in ${file} ${verb} no tool${outcome}.`;
  });
}
