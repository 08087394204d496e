// Holds a child's calls to the commands and paths of its scopes.

import { homedir } from "node:os";
import { join, relative, sep } from "node:path";
import type { CallOrigin } from "../../audit/record.ts";
import { isInside, realTarget } from "../../base/paths.ts";
import { simpleCommandsOf } from "../../base/shell/simple-commands.ts";
import { type ScopedPath, verdictOnPath } from "../../rules/rights/path-scope.ts";
import { describeScopes, type Scope, strictest } from "../../rules/rights/scope.ts";
import { type Ruling, ruleOnCommandLine } from "../../rules/shell/policy.ts";
import { quoted } from "../../text/plain.ts";
import { filesNamedBy, type PathGuard } from "../path-guard.ts";

/** `subject` is what the user would be asked about. */
export type CallRuling = Ruling & { subject: string };

export function ruleOnCommand(command: unknown, scopes: readonly Scope[]): CallRuling {
  if (typeof command !== "string") return { verdict: "deny", reason: '"command" must be text.', subject: "" };
  return { ...ruleOnCommandLine(command, simpleCommandsOf(command), scopes), subject: command };
}

export async function ruleOnFiles(
  input: unknown,
  scopes: readonly Scope[],
  { cwd, project, workspace }: CallOrigin,
  guard?: PathGuard,
): Promise<CallRuling> {
  const named = filesNamedBy(input, cwd);
  if (!named.length) return { verdict: "deny", reason: 'It must name its file in "path" alone.', subject: "" };
  const root = workspace ?? project;
  const slashed = (path: string): string => path.replaceAll(sep, "/");
  const real = await Promise.all(named.map((file) => (guard ? guard.resolve(file) : realTarget(file))));
  // A link must not lead out of a scope, and a denied name stays denied though it is a link.
  const paths = [...real, ...named.filter((file) => isInside(root, file))].map((file): ScopedPath => {
    const inProject = isInside(root, file) ? slashed(relative(root, file)) : undefined;
    const absolute = slashed(inProject === undefined ? file : join(project, inProject));
    return { inProject, absolute, home: slashed(realTarget(homedir())) };
  });
  const verdicts = paths.map((path) => verdictOnPath(path, scopes));
  const verdict = strictest(verdicts);
  const path = paths[verdicts.indexOf(verdict)];
  const subject = path?.inProject ?? path?.absolute ?? "";
  const why = verdict === "ask" ? "needs the user's consent" : "is not allowed";
  return { verdict, subject, reason: `The path ${quoted(subject)} ${why}. ${describeScopes(scopes)}` };
}
