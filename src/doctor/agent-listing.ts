import { profileFor } from "../agents/catalog.ts";
import type { Memory, Profile } from "../agents/profile.ts";
import { Refusal } from "../contract/refusal.ts";
import type { AgentFacts, AgentListing } from "../contract/setup.ts";
import type { Decision } from "../rules/rights/grant.ts";
import { chooseModel } from "../rules/rights/model.ts";
import { describeScopes, SCOPABLE } from "../rules/rights/scope.ts";
import { matchesTool, withoutPunctuation } from "../rules/rights/tool-names.ts";
import { scoutNote } from "../runs/launch/inspect.ts";
import { catalogOf, type Launcher } from "../runs/launch/launcher.ts";
import { checkCanRun, grantFor } from "../runs/launch/plan.ts";

/** A denial that has made a reader of the agent is in no decision, since that mode never offers the tool. */
function deniedBeyond(decisions: readonly Decision[], { writtenDenials = [], file }: Profile): Decision[] {
  return ["bash", "edit", "write"]
    .filter((tool) => !decisions.some((decision) => decision.tool === tool))
    .filter((tool) => writtenDenials.flat().some((entry) => matchesTool(withoutPunctuation(entry), tool)))
    .map((tool) => ({ tool, kept: false, rule: "the agent denies it", file }));
}

const memoryNote = ({ scope }: Memory, tools: readonly string[]): string =>
  `It reads its ${scope} memory${scope === "project" && tools.includes("write") ? ", and can add to it" : ", and cannot change it"}.`;

function factsOf(profile: Profile, launcher: Launcher): AgentFacts {
  const { name, description, file = "", model = null, notes = [], refusal } = profile;
  const facts = { name, description, file, model, notes, refusal };
  if (refusal) return { ...facts, mode: profile.mode ?? null, tools: [] };
  let granted: Pick<AgentFacts, "mode" | "tools" | "decisions"> = { mode: profile.mode ?? null, tools: [] };
  try {
    // The setting "agents" takes the place of the file's model.
    if (model?.includes("/") && !launcher.settings.agents.get(name.toLowerCase())?.model)
      chooseModel(model, launcher.parent.models());
    const { mode, tools, decisions, whyScout, scopes } = grantFor({}, profile, launcher);
    granted = { mode, tools, decisions: [...decisions, ...deniedBeyond(decisions, profile)] };
    checkCanRun({ mode }, launcher);
    const scoped = SCOPABLE.filter((tool) => tools.includes(tool) && scopes?.[tool]);
    const more = [
      ...(whyScout ? [scoutNote(whyScout)] : []),
      ...scoped.map((tool) => `"${tool}" has a scope. ${describeScopes(scopes?.[tool] ?? [])}`),
      ...(profile.memory ? [memoryNote(profile.memory, tools)] : []),
    ];
    return { ...facts, ...granted, notes: [...notes, ...more] };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { ...facts, ...granted, refusal: error.message };
  }
}

/** Every agent with the tools that it would get from this parent, or one agent with the reasons too. */
export async function listAgents(launcher: Launcher, name?: string): Promise<AgentListing> {
  const [{ agents, shadowed, problems, untrusted }] = await Promise.all([
    catalogOf(launcher),
    launcher.parent.toolsSettled(),
  ]);
  if (name === undefined) {
    const brief = (profile: Profile): AgentFacts => ({ ...factsOf(profile, launcher), decisions: undefined });
    return { agents: agents.map(brief), shadowed, problems };
  }
  const profile = profileFor({ task: "", agent: name }, agents, true, untrusted);
  return {
    agents: [factsOf(profile, launcher)],
    shadowed: shadowed.filter((lost) => lost.name.toLowerCase() === profile.name.toLowerCase()),
    problems: problems.filter(({ file }) => file === profile.file),
  };
}
