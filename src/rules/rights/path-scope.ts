// Path patterns come from tools that read them differently: as a .gitignore does, or with a `*` that crosses folders.
// So a grant matches only where both readings agree, and a denial wherever either does.

import { fitsSequence, fitsWildcards } from "../../text/wildcard.ts";
import { type Scope, type Scopes, type Verdict, verdictOn } from "./scope.ts";

/** A file, with forward slashes. */
export interface ScopedPath {
  /** Unset for a file outside the project. */
  inProject?: string;
  absolute: string;
  home: string;
}

/** `//` starts at the root of the disk, and `~/` at the home folder. */
function absoluteForm(pattern: string, home: string): string | undefined {
  if (pattern.startsWith("//")) return pattern.slice(1);
  return /^(~|\$HOME)(\/|$)/.test(pattern) ? home + pattern.replace(/^(~|\$HOME)/, "") : undefined;
}

function surelyMatches(written: string, { inProject, absolute, home }: ScopedPath): boolean {
  const rooted = absoluteForm(written, home);
  const path = rooted ? absolute : inProject;
  const pattern = rooted ?? (/^\*[^/]*$/.test(written) ? `**/${written}` : written.replace(/^\.?\//, ""));
  const parts = pattern.replace(/\/\*?$/, "/**").split("/");
  return path !== undefined && fitsSequence(parts, path.split("/"), "**", fitsWildcards);
}

function mayMatch(written: string, { inProject, absolute, home }: ScopedPath): boolean {
  // Some file systems ignore case, and the form of an accent.
  const plain = (text: string): string => text.normalize("NFC").toLowerCase();
  const fits = (pattern: string, path: string): boolean => {
    const literal = plain(pattern)
      .replace(/\*\*\//g, "*")
      .replace(/\/$/, "");
    const loose = literal.replace(/\[[^[\]]*\]|\{[^{}]*\}/g, "*");
    return [literal, loose].some((one) => fitsWildcards(one, plain(path)) || fitsWildcards(`${one}/*`, plain(path)));
  };
  const rooted = absoluteForm(written, home);
  if (rooted) return fits(rooted, absolute);
  const path = inProject === undefined ? absolute : `/${inProject}`;
  if (written.startsWith("/")) return fits(written, path) || fits(written, absolute);
  return fits(`*/${written.replace(/^(\.\/|\*\*\/)+/, "")}`, path);
}

export function verdictOnPath(path: ScopedPath, scopes: readonly Scope[]): Verdict {
  return verdictOn(
    { surelyMatches: (pattern) => surelyMatches(pattern, path), mayMatch: (pattern) => mayMatch(pattern, path) },
    scopes,
  );
}

/** Whether neither writing tool may change the file. It is then protected from commands too. */
export const isWriteDenied = (path: ScopedPath, { edit = [], write = [] }: Scopes): boolean =>
  verdictOnPath(path, edit) === "deny" && verdictOnPath(path, write) === "deny";
