import { profileFor } from "../agents/catalog.ts";
import type { Profile } from "../agents/profile.ts";
import type { Settings } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import type { AgentFacts, AgentListing } from "../contract/setup.ts";
import type { Parent } from "../drivers/child.ts";
import { chooseModel } from "../rules/rights/model.ts";
import { catalogOf } from "../runs/launch/agents.ts";
import { scoutNote } from "../runs/launch/inspect.ts";
import { checkCanRun, grantFor } from "../runs/launch/plan.ts";

function factsOf(profile: Profile, parent: Parent, settings: Settings): AgentFacts {
  const { name, description, file = "", model = null, notes = [], refusal } = profile;
  const facts = { name, description, file, model, notes, refusal };
  if (refusal) return { ...facts, mode: profile.mode ?? null, tools: [] };
  let granted: Pick<AgentFacts, "mode" | "tools" | "decisions"> = { mode: profile.mode ?? null, tools: [] };
  try {
    if (model?.includes("/")) chooseModel(model, parent.models());
    const { mode, tools, decisions, whyScout } = grantFor({}, profile, parent, settings);
    granted = { mode, tools, decisions };
    checkCanRun({ mode }, parent);
    return { ...facts, ...granted, notes: whyScout ? [...notes, scoutNote(whyScout)] : notes };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { ...facts, ...granted, refusal: error.message };
  }
}

/** Every agent with the tools that it would get from this parent, or one agent with the reasons too. */
export async function listAgents(parent: Parent, settings: Settings, name?: string): Promise<AgentListing> {
  const [{ agents, shadowed, problems }] = await Promise.all([catalogOf(parent, settings), parent.toolsSettled()]);
  if (name === undefined) {
    const brief = (profile: Profile): AgentFacts => ({ ...factsOf(profile, parent, settings), decisions: undefined });
    return { agents: agents.map(brief), shadowed, problems };
  }
  const profile = profileFor({ task: "", agent: name }, agents);
  return {
    agents: [factsOf(profile, parent, settings)],
    shadowed: shadowed.filter((lost) => lost.name.toLowerCase() === profile.name.toLowerCase()),
    problems: problems.filter(({ file }) => file === profile.file),
  };
}
