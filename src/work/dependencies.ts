import { copyFileSync, mkdirSync, readdirSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { ifExists } from "../store/files.ts";
import { isInside, realTarget } from "../store/paths.ts";

const DEPENDENCY_FOLDERS = ["node_modules", "bower_components", "vendor", ".venv", "venv", "deps", "Pods"];
/** Tools write to these, so each workspace makes its own. */
const CACHES = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest"];

const isFolder = (path: string): boolean => ifExists(() => statSync(path).isDirectory()) ?? false;

export function isDependencyFolder(checkout: string, path: string): boolean {
  return DEPENDENCY_FOLDERS.includes(basename(path)) && isFolder(join(checkout, path));
}

/**
 * Gives a workspace an ignored dependency folder of the checkout: a real folder with a link for each package.
 * A link that leads to one of the project's own folders leads to the workspace's copy of it.
 * Returns the places outside the workspace that the links lead to.
 */
export function linkDependencies(checkout: string, workspace: string, folder: string): string[] {
  const top = realTarget(join(checkout, folder));
  const outside = new Set([top]);
  const inWorkspace = (target: string): string | undefined => {
    if (isInside(top, target)) return join(workspace, folder, relative(top, target));
    return isInside(checkout, target) ? join(workspace, relative(checkout, target)) : undefined;
  };
  const link = (target: string, at: string, kind: "dir" | "file"): void => {
    // Windows lets anyone make a junction, which needs an absolute target.
    if (process.platform === "win32") symlinkSync(target, at, kind === "dir" ? "junction" : kind);
    else symlinkSync(isInside(workspace, target) ? relative(dirname(at), target) : target, at);
  };
  const mirror = (from: string, to: string): void => {
    mkdirSync(to, { recursive: true });
    for (const entry of readdirSync(from, { withFileTypes: true })) {
      const [source, copy] = [join(from, entry.name), join(to, entry.name)];
      if (CACHES.includes(entry.name)) continue;
      if (entry.isSymbolicLink()) {
        const written = readlinkSync(source);
        const target = isAbsolute(written)
          ? join(realTarget(dirname(written)), basename(written))
          : resolve(from, written);
        if (!inWorkspace(target)) outside.add(target);
        link(inWorkspace(target) ?? target, copy, isFolder(source) ? "dir" : "file");
      } else if (entry.isFile()) {
        copyFileSync(source, copy);
      } else if (entry.name.startsWith("@") || entry.name === ".bin") {
        mirror(source, copy);
      } else if (entry.isDirectory()) {
        link(source, copy, "dir");
      }
    }
  };
  mirror(top, join(workspace, folder));
  return [...outside];
}
