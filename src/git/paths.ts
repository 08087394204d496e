import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, sep } from "node:path";
import { isInside, realTarget } from "../base/paths.ts";

/** A path inside a tree as git holds it, one character a byte: a file's name need not be valid UTF-8. */
export type RawPath = string;

export const toRaw = (path: string): RawPath => Buffer.from(path.replaceAll(sep, "/")).toString("latin1");
export const toText = (path: RawPath): string => Buffer.from(path, "latin1").toString();
export const onDisk = (root: string, path: RawPath): Buffer =>
  Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);

export const splitNul = (output: Buffer): RawPath[] => output.toString("latin1").split("\0").filter(Boolean);
export const joinNul = (items: readonly string[]): Buffer =>
  Buffer.from(items.map((item) => `${item}\0`).join(""), "latin1");

/** The folders above a path, outermost first. */
export function parentsOf(path: RawPath): RawPath[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** Whether a relative path is in `.git`, or in a name that Windows takes for it. Git stores neither, on any system. */
export const isGitData = (path: string): boolean => /(^|[\\/])(\.git|git~1)[. ]*($|[\\/:])/i.test(path);

/** The repository around `cwd`, else `fallback` if `cwd` is inside it, else `cwd`. Both must be real paths. */
export function projectOf(cwd: string, fallback = cwd): string {
  // A repository of dotfiles does not make the whole home folder one project.
  const home = realTarget(homedir());
  for (let folder = cwd; folder !== home && folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
  }
  return isInside(fallback, cwd) ? fallback : cwd;
}

/** `projectOf` for a path that may lead through links. */
export const projectAround = (cwd: string): string => projectOf(realTarget(cwd));
