import type { Evidence } from "../../contract/run.ts";
import { counted, listed, quoted } from "../../text/plain.ts";
import { type Activity, unbackedClaims } from "./claims.ts";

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
  return mode === "require" && !(requireAnyToolCall || requireAnyOf?.length || marker || artifacts?.length)
    ? mode
    : undefined;
}

function claims(rules: EvidenceRules, seen: Observed): Finding[] {
  const level = claimLevel(rules);
  if (level === "none") return [];
  const details = unbackedClaims(seen.prose, seen).map(
    ({ of, sentence }) =>
      `The answer says "${sentence}", but ${of === "tests" ? "no test run" : "no change to a file"} was seen.`,
  );
  if (!details.length && !level) return [];
  const detail = details.join(" ") || "No claim of changes or tests lacks evidence.";
  return [{ check: "claims", ok: !details.length, detail, required: level === "require" }];
}

function asked({ mode, requireAnyToolCall, requireAnyOf, marker }: EvidenceRules, seen: Observed): Finding[] {
  if (mode === "none") return [];
  const findings: Finding[] = [];
  const add = (check: string, ok: boolean, met: string, missed: string): void =>
    void findings.push({ check, ok, detail: ok ? met : missed, required: mode === "require" });
  // A command that exits with an error has still run, as failing tests do.
  const used = seen.calls.filter(({ ok, kind }) => ok || kind === "shell").map(({ tool }) => tool);
  if (requireAnyToolCall)
    add(
      "activity",
      used.length > 0,
      `It made ${counted(used.length, "tool call")}.`,
      "A tool call is needed, and none succeeded.",
    );
  if (requireAnyOf?.length) {
    const tool = used.find((name) => requireAnyOf.includes(name));
    add(
      "tools",
      tool !== undefined,
      `It called ${tool}.`,
      `A call of one of these is needed, and none succeeded: ${listed(requireAnyOf, 12)}.`,
    );
  }
  if (marker)
    add(
      "marker",
      seen.answer.includes(marker),
      `The answer has ${quoted(marker)}.`,
      `The answer lacks the marker ${quoted(marker)}.`,
    );
  if (seen.artifacts.size) {
    const missing = [...seen.artifacts].flatMap(([glob, file]) => (file ? [] : glob));
    const files = [...seen.artifacts.values()].flatMap((file) => file ?? []);
    add(
      "artifacts",
      !missing.length,
      `Found ${listed(files, 12)}.`,
      `No ${seen.isWriter ? "file that the run wrote" : "file"} matches ${listed(missing, 12)}.`,
    );
  }
  return findings;
}

/** Without rules, the only finding is a claim that nothing shows. */
export function judge(seen: Observed, rules: EvidenceRules = { mode: "none" }): Finding[] {
  return [...asked(rules, seen), ...claims(rules, seen)];
}

/** Whether anything is checked that takes time or may send the child back. */
export function asksForEvidence(rules: EvidenceRules | undefined): boolean {
  return rules !== undefined && (rules.mode !== "none" || claimLevel(rules) === "require");
}
