// What `belay agents` and `belay doctor` report.
import { messageOf } from "../text/plain.ts";
import type { Mode } from "./run.ts";

export interface AgentFacts {
  name: string;
  description: string;
  /** A path, or "(bundled)". */
  file: string;
  tools: readonly string[];
  /** Null when its rights cannot be worked out under this parent. */
  mode: Mode | null;
  /** As its file has it. Null means the parent's. */
  model: string | null;
  /** Only when it was asked for by name. */
  decisions?: readonly { tool: string; kept: boolean; rule: string; file?: string }[];
  notes: readonly string[];
  /** Why it cannot be launched. */
  refusal?: string;
}

export interface AgentListing {
  agents: AgentFacts[];
  shadowed: readonly { name: string; file: string; by: string }[];
  problems: readonly { file: string; message: string }[];
}

/** An error stops every launch, or every writer. A warning costs less. */
export type Finding = {
  subject: string;
  message: string;
  /** All of the agents or files that it is about. Its message names only a few. */
  agents?: string[];
  files?: string[];
} & ({ level: "ok" } | { level: "warning" | "error"; fix: string });

/** A finding from one of Belay's errors, whose last sentence is the way out. */
export function findingOf(level: "warning" | "error", subject: string, error: unknown, otherwise: string): Finding {
  const text = messageOf(error);
  const [, message = text, fix = otherwise] = /^(.*\.) ([A-Z].*)$/s.exec(text) ?? [];
  return { level, subject, message, fix };
}

/** `belay doctor --verify`. `inCheckout` is the user's consent to run the command there too. */
export interface VerifyTrial {
  command: string;
  inCheckout: boolean;
  approve?: boolean;
}

/** The part of a check-up that only a running Pi can do. */
export interface Checkup {
  version: string;
  isTrusted: boolean;
  /** Whether pi-subagents is loaded. Unset if Pi did not say. */
  hasSubagents?: boolean;
  findings: Finding[];
}
