// Agents and findings, for a person at a shell.
import type { AgentFacts, AgentListing, Finding } from "../contract/setup.ts";
import { counted, inert, oneLine } from "../text/plain.ts";
import { columns, rows } from "./terminal.ts";

function remarks({ shadowed, problems }: AgentListing): string[] {
  const section = (title: string, lines: string[]): string[] =>
    lines.length ? ["", title, ...lines.map((line) => `  ${oneLine(line, 1000)}`)] : [];
  const lost = shadowed.map(({ name, file, by }) => `${name}: ${file}, by ${by}`);
  const faults = problems.map(({ file, message }) => `${file}: ${message}`);
  return [...section("Shadowed:", lost), ...section("Problems:", faults)];
}

export function agentTable(listing: AgentListing): string {
  const row = ({ name, mode, model, file, refusal }: AgentFacts): string[] => [
    oneLine(name, 60),
    refusal ? "refused" : (mode ?? "-"),
    oneLine(model ?? "-", 40),
    oneLine(file, 1000),
  ];
  const table = columns([["NAME", "MODE", "MODEL", "FILE"], ...listing.agents.map(row)]);
  return [table, ...remarks(listing), "", "For an agent's tools: belay agents NAME"].join("\n");
}

function grantTable(decisions: NonNullable<AgentFacts["decisions"]>): string {
  const cells = decisions.map(({ tool, kept, rule, file = "" }) => [
    oneLine(tool, 80),
    kept ? "kept" : "dropped",
    rule,
    file,
  ]);
  return columns([["TOOL", "GRANT", "RULE", "FILE"], ...cells]);
}

export function agentDetails(listing: AgentListing): string {
  const lines = ({ name, description, file, mode, model, refusal, notes, decisions = [] }: AgentFacts): string[] => [
    `${name}  ${oneLine(description, 300)}`,
    ...rows([
      ["file", file],
      ["mode", mode ?? undefined],
      ["model", model ?? "the parent's"],
      ["refused", refusal],
      ...notes.map((note) => ["note", note] as const),
    ]),
    "",
    decisions.length ? grantTable(decisions) : "It has no tools.",
  ];
  return inert([...listing.agents.flatMap(lines), ...remarks(listing)].join("\n"));
}

export function findingList(findings: readonly Finding[]): string {
  const cells = findings.flatMap((finding) => [
    [finding.level, finding.subject, oneLine(finding.message, 1000)],
    ...(finding.level === "ok" ? [] : [["", "", `Fix: ${oneLine(finding.fix, 1000)}`]]),
  ]);
  const count = (level: Finding["level"]): string =>
    counted(findings.filter((one) => one.level === level).length, level);
  return `${columns(cells)}\n\n${count("error")}, ${count("warning")}.`;
}
