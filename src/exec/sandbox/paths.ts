import { existsSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute } from "node:path";
import { credentialPaths } from "../../base/credentials.ts";
import { isInside, realTarget } from "../../base/paths.ts";
import { CERTIFICATE_PATHS } from "./environment.ts";
import type { Sandbox } from "./types.ts";

/** Those of the paths that exist, with their links followed. */
export const realPaths = (paths: readonly string[]): string[] => [
  ...new Set(paths.filter((path) => isAbsolute(path) && existsSync(path)).map(realTarget)),
];

export const hiddenPaths = ({ agentDir, hidden }: Sandbox): string[] =>
  realPaths([...credentialPaths(agentDir), ...hidden]);

/** What a command must be able to read, even in a hidden folder: its programs and certificates too. */
export function neededPaths({ readable, writable }: Sandbox, env: NodeJS.ProcessEnv): string[] {
  // The links in npm's `.bin` lead to the packages beside it.
  const programs = (env.PATH ?? "")
    .split(delimiter)
    .map((folder) => (basename(folder) === ".bin" ? dirname(folder) : folder));
  const certificates = Object.entries(env).flatMap(([name, path = ""]) => (CERTIFICATE_PATHS.test(name) ? path : []));
  // In the view, a child could put a link to a hidden folder in the place of one of these.
  const isElsewhere = (path: string): boolean => !writable.some((folder) => isInside(folder, path));
  return realPaths([...readable, ...programs, ...certificates].filter(isElsewhere));
}
