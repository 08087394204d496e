// Which cases run. PROJECTS=sample picks some, and PROJECTS_USER=root or other overrides who runs them.
import type { Ecosystem } from "./ecosystem.ts";
import { IS_ROOT } from "./machine.ts";

export interface Case {
  view: "mount" | "copy";
  mode: "worktree" | "sandbox";
  installs?: true;
}

const EDITS: Case[] = [
  { view: "mount", mode: "sandbox" },
  { view: "copy", mode: "worktree" },
  { view: "mount", mode: "worktree" },
  { view: "copy", mode: "sandbox" },
];
const INSTALLS: Case[] = [
  { view: "mount", mode: "sandbox", installs: true },
  { view: "copy", mode: "sandbox", installs: true },
];

function choice(variable: string, ...values: string[]) {
  const value = process.env[variable]?.trim().toLowerCase() || values[0];
  if (!values.includes(value)) throw new Error(`${variable} must be one of ${values.join(", ")}, not "${value}".`);
  return value;
}

const isSample = choice("PROJECTS", "all", "sample") === "sample";
const user = choice("PROJECTS_USER", "both", "root", "other");
if (user === "root" && !IS_ROOT) throw new Error("PROJECTS_USER=root needs the suite to be run by root.");

/** In the sample, each project meets both views and both modes, and any four in a row meet every case with each user. */
export function casesOf({ install }: Ecosystem, index: number): Case[] {
  const installs = install ? INSTALLS : [];
  if (!isSample) return [...EDITS, ...installs];
  const half = Math.floor(index / 2) % 2;
  return [...EDITS.slice(half * 2, half * 2 + 2), ...installs.slice(half, half + 1)];
}

/** Root hands every second project to another user. Anyone else runs them all. */
export const runsAsOtherUser = (index: number) => IS_ROOT && (user === "both" ? index % 2 === 0 : user === "other");
