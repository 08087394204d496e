import { profileFor } from "../agents/catalog.ts";
import type { Profile } from "../agents/profile.ts";
import { Refusal } from "../contract/refusal.ts";
import type { AgentFacts, AgentListing } from "../contract/setup.ts";
import { chooseModel } from "../rules/rights/model.ts";
import { scoutNote } from "../runs/launch/inspect.ts";
import { catalogOf, type Launcher } from "../runs/launch/launcher.ts";
import { checkCanRun, grantFor } from "../runs/launch/plan.ts";

function factsOf(profile: Profile, launcher: Launcher): AgentFacts {
  const { name, description, file = "", model = null, notes = [], refusal } = profile;
  const facts = { name, description, file, model, notes, refusal };
  if (refusal) return { ...facts, mode: profile.mode ?? null, tools: [] };
  let granted: Pick<AgentFacts, "mode" | "tools" | "decisions"> = { mode: profile.mode ?? null, tools: [] };
  try {
    // The setting "agents" takes the place of the file's model.
    if (model?.includes("/") && !launcher.settings.agents.get(name.toLowerCase())?.model)
      chooseModel(model, launcher.parent.models());
    const { mode, tools, decisions, whyScout } = grantFor({}, profile, launcher);
    granted = { mode, tools, decisions };
    checkCanRun({ mode }, launcher);
    return { ...facts, ...granted, notes: whyScout ? [...notes, scoutNote(whyScout)] : notes };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { ...facts, ...granted, refusal: error.message };
  }
}

/** Every agent with the tools that it would get from this parent, or one agent with the reasons too. */
export async function listAgents(launcher: Launcher, name?: string): Promise<AgentListing> {
  const [{ agents, shadowed, problems }] = await Promise.all([catalogOf(launcher), launcher.parent.toolsSettled()]);
  if (name === undefined) {
    const brief = (profile: Profile): AgentFacts => ({ ...factsOf(profile, launcher), decisions: undefined });
    return { agents: agents.map(brief), shadowed, problems };
  }
  const profile = profileFor({ task: "", agent: name }, agents);
  return {
    agents: [factsOf(profile, launcher)],
    shadowed: shadowed.filter((lost) => lost.name.toLowerCase() === profile.name.toLowerCase()),
    problems: problems.filter(({ file }) => file === profile.file),
  };
}
