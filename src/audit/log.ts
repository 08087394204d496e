// Numbered files, of which the highest is appended to. Nothing is renamed or rewritten, so writers need no lock.

import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { fields, optional, text, texts } from "../base/shape.ts";
import { appendStored, type Kind, readStoredLines } from "../base/stored.ts";
import { stateFolder } from "../store/layout.ts";
import { counted, inert, oneLine } from "../text/plain.ts";
import type { Assessment } from "./risks.ts";

export interface AuditEntry extends Assessment {
  at: string;
  project: string;
  /** Missing for a call of the parent's. */
  run?: string;
  tool: string;
}

const AUDIT_LOG: Kind<AuditEntry> = {
  name: "audit log",
  format: 1,
  shape: fields<AuditEntry>({ at: text, project: text, run: optional(text), tool: text, detail: text, risks: texts }),
};

const FILE_BYTES = 1024 * 1024;
const FILES_KEPT = 4;

const folderOf = (agentDir: string): string => join(stateFolder(agentDir), "audit");
const fileOf = (agentDir: string, number: number): string => join(folderOf(agentDir), `${number}.jsonl`);

function numbersIn(agentDir: string): number[] {
  const names = namesIn(folderOf(agentDir)).filter((name) => /^[1-9]\d*\.jsonl$/.test(name));
  return names.map((name) => Number.parseInt(name, 10)).sort((a, b) => a - b);
}

export function appendEntry(agentDir: string, entry: AuditEntry): void {
  const numbers = numbersIn(agentDir);
  const last = numbers.at(-1) ?? 1;
  const size = statSync(fileOf(agentDir, last), { throwIfNoEntry: false })?.size ?? 0;
  const current = size < FILE_BYTES ? last : last + 1;
  for (const old of numbers) if (old <= current - FILES_KEPT) rmSync(fileOf(agentDir, old), { force: true });
  appendStored(AUDIT_LOG, fileOf(agentDir, current), entry);
}

/** One project's entries, or every project's, oldest first. */
export function readEntries(agentDir: string, project?: string): AuditEntry[] {
  return numbersIn(agentDir)
    .flatMap((number) => readStoredLines(AUDIT_LOG, fileOf(agentDir, number)))
    .filter((entry) => project === undefined || entry.project === project);
}

const CAVEAT = "These calls were asked for: a hook may have blocked them. This report blocks nothing, and misses some.";

/** The newest `most` entries for a person, oldest first. `all` says that they are from every project. */
export function auditReport(entries: readonly AuditEntry[], all: boolean, most = entries.length): string {
  if (!entries.length) return `No risky calls are on record${all ? "" : " for this project"}.`;
  const lines = entries.slice(-most).flatMap(({ at, run, tool, risks, project, detail }) => {
    const heading = [at, run ?? "parent", tool, risks.join(", "), ...(all ? [project] : [])];
    return [heading.map((part) => oneLine(part, 200)).join("  "), `  ${oneLine(detail, 500)}`];
  });
  const earlier = entries.length - most;
  if (earlier > 0) lines.unshift(`${counted(earlier, "earlier call")}: see "belay audit${all ? " --all" : ""}".`);
  return inert([...lines, "", CAVEAT].join("\n"));
}
