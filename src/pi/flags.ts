import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Args } from "@earendil-works/pi-coding-agent";
import type { Sdk } from "./host.ts";

const pathsIn = (parsed: Args): unknown[] =>
  [
    parsed.extensions,
    parsed.skills,
    parsed.promptTemplates,
    parsed.themes,
    parsed.systemPrompt,
    parsed.appendSystemPrompt,
  ].flat();

/**
 * Those of Pi's arguments that give another Pi the same tools and resources: the ones that Pi itself repeats when it
 * resumes a session, `--offline`, and the flags of extensions. Paths become absolute, since that Pi may start elsewhere.
 */
export function flagsToPassOn({ parseArgs }: Pick<Sdk, "parseArgs">, args: string[]): string[] {
  const { resumeFlags, offline, unknownFlags } = parseArgs(args);
  const isPath = (word: string, flag = ""): boolean =>
    pathsIn(parseArgs([flag, word])).includes(word) && existsSync(word);
  return [
    ...resumeFlags.map((word, index) => (isPath(word, resumeFlags[index - 1]) ? resolve(word) : word)),
    ...(offline ? ["--offline"] : []),
    ...[...unknownFlags].map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`)),
  ];
}
