// What `belay doctor` says about agents. People install them by the hundred, so each cause is one finding.

import type { Catalog } from "../agents/load.ts";
import type { Profile } from "../agents/profile.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Mode } from "../contract/run.ts";
import { type Finding, findingOf } from "../contract/setup.ts";
import { KNOWN_TOOLS } from "../rules/rights/capability.ts";
import { planExtensions } from "../rules/rights/extensions.ts";
import { deniesAnyOf } from "../rules/rights/tool-names.ts";
import type { Launcher } from "../runs/launch/launcher.ts";
import { grantFor, planTask } from "../runs/launch/plan.ts";
import { nearest } from "../text/nearest.ts";
import { attempt, counted, listed, quoted } from "../text/plain.ts";

const subject = "agents";
const MOST_NAMED = 8;
const BUNDLED = "(bundled)";
/** A launch's refusal goes on to name the tools, which would make a cause of its own for each agent. */
const NO_TOOLS = "It would have none of its tools.";

/** One thing that is wrong with one agent. Those with the same `cause` are told together. */
interface Trouble {
  profile: Profile;
  cause: string;
  tools?: string[];
}

function told(troubles: Trouble[], say: (who: string, cause: string, tools: string[]) => Finding): Finding[] {
  const groups = [...Map.groupBy(troubles, ({ cause }) => cause)].sort(([, a], [, b]) => b.length - a.length);
  return groups.map(([cause, group]) => {
    const profiles = [...new Set(group.map(({ profile }) => profile))];
    const agents = profiles.map(({ name }) => name);
    const who =
      profiles.length === 1
        ? `${quoted(agents[0])} (${profiles[0]?.file?.replace(BUNDLED, "bundled")})`
        : `${counted(agents.length, "agent")} (${listed(agents, MOST_NAMED)})`;
    return { ...say(who, cause, [...new Set(group.flatMap(({ tools = [] }) => tools))]), agents };
  });
}

/** Why a launch would be refused, in words that are the same for all agents with that cause. */
function refusalOf(profile: Profile, launcher: Launcher, mode?: Mode): string | undefined {
  try {
    planTask({ task: "Check", mode }, profile, launcher);
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const { name, file = BUNDLED } = profile;
    return error.message
      .replace(`The agent "${name}" (${file}) cannot be launched: `, "")
      .replace(`The agent "${name}" (${file})`, "It")
      .replaceAll(file, "its file");
  }
}

function idleDenials(profiles: readonly Profile[], launcher: Launcher): Finding[] {
  const { parent } = launcher;
  const tools = [...launcher.tools().callable, ...KNOWN_TOOLS];
  const matches = (entry: string): boolean => deniesAnyOf(entry, tools);
  const isIdleExtension = (entry: string): boolean =>
    !planExtensions({}, { allow: [{ entry, file: "" }], deny: [] }, parent.extensions(), false).load.length;
  const ofTools = profiles.flatMap((profile) =>
    (profile.writtenDenials ?? []).filter((means) => !means.some(matches)).map(([cause = ""]) => ({ profile, cause })),
  );
  const ofExtensions = profiles.flatMap((profile) =>
    (profile.excludeExtensions ?? []).filter(isIdleExtension).map((cause) => ({ profile, cause })),
  );
  const finding = (who: string, entry: string, kind: string, hint = ""): Finding => ({
    level: "warning",
    subject,
    message: `${who}: the denial of ${quoted(entry)} matches no ${kind} here, so it denies nothing.`,
    fix: `Correct it, unless it is meant for another set-up.${hint}`,
  });
  return [
    ...told(ofTools, (who, entry) => finding(who, entry, "tool", ` ${nearest(entry, tools)}`)),
    ...told(ofExtensions, (who, entry) => finding(who, entry, "extension")),
  ];
}

function brokenFiles({ problems }: Catalog): Finding[] {
  return [...Map.groupBy(problems, ({ message }) => message)].map(([message, same]) => {
    const files = same.map(({ file }) => file);
    const where = files.length > 1 ? `${counted(files.length, "file")} (${listed(files, 3)})` : files[0];
    return { ...findingOf("warning", subject, `${where}: ${message}`, "Mend the file, or remove it."), files };
  });
}

/** Without a launcher, as when the settings cannot be read, only the files are checked. */
export function agentFindings(catalog: Catalog, launcher: Launcher | undefined): Finding[] {
  const profiles = catalog.agents.filter(({ refusal }) => !refusal);
  if (!launcher)
    return [{ level: "ok", subject, message: `${counted(profiles.length, "agent")} read` }, ...brokenFiles(catalog)];

  // What stops a task with no agent at all is a fault of the set-up, and other checks give its fix.
  const bare = { name: "task", description: "", prompt: "" };
  const ofSetUp = (["scout", "sandbox"] as const).map((mode) => refusalOf(bare, launcher, mode));
  const refused: Trouble[] = [];
  const narrowed: Trouble[] = [];
  for (const profile of profiles) {
    const refusal = refusalOf(profile, launcher);
    if (refusal?.startsWith(NO_TOOLS)) refused.push({ profile, cause: NO_TOOLS, tools: [...(profile.tools ?? [])] });
    else if (refusal) refused.push({ profile, cause: refusal });
    const lost = attempt(() => grantFor({}, profile, launcher).lost) ?? [];
    narrowed.push(...lost.map(({ tool, rule }) => ({ profile, cause: rule, tools: [tool] })));
  }
  const noted = profiles.flatMap((profile) =>
    (profile.notes ?? []).filter((note) => note.startsWith("Not granted")).map((cause) => ({ profile, cause })),
  );
  const isBundled = ({ profile }: Trouble): boolean => profile.file === BUNDLED;
  const lacks = (who: string, rule: string, tools: string[]): string =>
    `${who} will not get ${listed(tools, MOST_NAMED)}, as ${rule}.`;
  const details = 'For one agent\'s tools, run "belay agents NAME".';
  const ready = profiles.length - refused.length;
  const all = counted(catalog.agents.length, "agent");
  return [
    { level: "ok", subject, message: ready === catalog.agents.length ? all : `${ready} of ${all} can be launched` },
    ...brokenFiles(catalog),
    ...told(refused, (who, cause, tools) => {
      const opening = `${who} cannot be launched.`;
      if (ofSetUp.includes(cause))
        return { level: "ok", subject, message: `${opening} As for any such task: ${cause}` };
      // A list of near names is a hint, and no fix by itself.
      const withFix = cause.replace(
        / (Nearest: [^\n]*|There are none to choose from\.)$/,
        " $1 Name one that exists here.",
      );
      if (cause !== NO_TOOLS) return findingOf("warning", subject, `${opening} ${withFix}`, details);
      const message = `${opening} No tool that is listed can be granted: ${listed(tools, MOST_NAMED)}.`;
      return { level: "warning", subject, message, fix: `Install those tools, or list others. ${details}` };
    }),
    ...told(
      narrowed.filter((trouble) => !isBundled(trouble)),
      (...said) => ({
        level: "warning",
        subject,
        message: lacks(...said),
        fix: `Provide the tools, or take them off the list. ${details}`,
      }),
    ),
    ...told(noted, (who, note) => ({ level: "warning", subject, message: `${who}: ${note}`, fix: details })),
    // The user has nothing to mend in a bundled agent, which lists tools that only some set-ups have.
    ...told(narrowed.filter(isBundled), (...said) => ({ level: "ok", subject, message: lacks(...said) })),
    ...idleDenials(profiles, launcher),
  ];
}
