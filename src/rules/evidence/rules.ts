import type { Evidence } from "../../contract/run.ts";
import { counted, listed, quoted } from "../../text/plain.ts";
import { type Activity, doubtedPass, unbackedClaims } from "./claims.ts";

export type Level = "none" | "warn" | "require";

/** What a run must show for its answer to count. */
export interface EvidenceRules {
  mode: Level;
  requireAnyToolCall?: boolean;
  requireAnyOf?: string[];
  /** True follows `mode`. */
  claimsWithoutEvidence?: boolean | Level;
  marker?: string;
  artifacts?: string[];
}

export interface Observed extends Activity {
  answer: string;
  /** The text in which claims are looked for. */
  prose: string;
  /** For each glob of `artifacts`, a file that it matched. */
  artifacts: ReadonlyMap<string, string | undefined>;
}

export interface Finding extends Evidence {
  required: boolean;
}

/** An unproven claim fails a run only if the agent asks for that, or requires evidence without naming any kind. */
function claimLevel(rules: EvidenceRules): Level | undefined {
  const { mode, claimsWithoutEvidence: given, requireAnyToolCall, requireAnyOf, marker, artifacts } = rules;
  if (given !== undefined) return given === true ? (mode === "none" ? undefined : mode) : given || "none";
  const namesKind = requireAnyToolCall || requireAnyOf?.length || marker || artifacts?.length;
  return mode === "require" && !namesKind ? mode : undefined;
}

function claims(rules: EvidenceRules, seen: Observed): Finding[] {
  const level = claimLevel(rules);
  if (level === "none") return [];
  const details = unbackedClaims(seen.prose, seen).map(
    ({ of, sentence }) =>
      `The answer says "${sentence}", but ${of === "tests" ? "no test run" : "no change to a file"} was seen.`,
  );
  const doubted = doubtedPass(seen.prose, seen);
  if (doubted) details.push(`The answer says "${doubted.sentence}", but ${doubted.doubt}.`);
  if (!details.length && !level) return [];
  const detail = details.join(" ") || "No claim of changes or tests lacks evidence.";
  return [{ check: "claims", ok: !details.length, detail, required: level === "require" }];
}

/** The checks that the rules ask for, each with what to say when it is met and when it is missed. */
function* checksOf({ requireAnyToolCall, requireAnyOf, marker }: EvidenceRules, seen: Observed) {
  // A command that exits with an error has still run, as failing tests do.
  const used = seen.calls.filter(({ ok, kind }) => ok || kind === "shell").map(({ tool }) => tool);
  if (requireAnyToolCall) {
    const met = `It made ${counted(used.length, "tool call")}.`;
    yield { check: "activity", ok: used.length > 0, met, missed: "A tool call is needed, and none succeeded." };
  }
  if (requireAnyOf?.length) {
    const tool = used.find((name) => requireAnyOf.includes(name));
    const missed = `A call of one of these is needed, and none succeeded: ${listed(requireAnyOf, 12)}.`;
    yield { check: "tools", ok: tool !== undefined, met: `It called ${tool}.`, missed };
  }
  if (marker) {
    const missed = `The answer lacks the marker ${quoted(marker)}.`;
    yield { check: "marker", ok: seen.answer.includes(marker), met: `The answer has ${quoted(marker)}.`, missed };
  }
  if (seen.artifacts.size) {
    const missing = [...seen.artifacts].flatMap(([glob, file]) => (file ? [] : glob));
    const files = [...seen.artifacts.values()].flatMap((file) => file ?? []);
    const missed = `No ${seen.isWriter ? "file that the run wrote" : "file"} matches ${listed(missing, 12)}.`;
    yield { check: "artifacts", ok: !missing.length, met: `Found ${listed(files, 12)}.`, missed };
  }
}

/** Without rules, the only finding is a claim that nothing shows. */
export function judge(seen: Observed, rules: EvidenceRules = { mode: "none" }): Finding[] {
  const checks = rules.mode === "none" ? [] : [...checksOf(rules, seen)];
  const required = rules.mode === "require";
  const asked = checks.map(({ check, ok, met, missed }) => ({ check, ok, detail: ok ? met : missed, required }));
  return [...asked, ...claims(rules, seen)];
}

/** Whether anything is checked that takes time or may send the child back. */
export function asksForEvidence(rules: EvidenceRules | undefined): boolean {
  return rules !== undefined && (rules.mode !== "none" || claimLevel(rules) === "require");
}
