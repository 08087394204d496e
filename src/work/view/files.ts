import { chmodSync, constants, copyFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { credentialPaths } from "../../base/credentials.ts";
import { isInside, realTarget } from "../../base/paths.ts";
import type { ViewFiles } from "../../exec/view.ts";
import { readEntry, statOf } from "../../git/entry.ts";
import { onDisk, parentsOf, type RawPath, toRaw, toText } from "../../git/paths.ts";
import { removeTree } from "../isolated/scrub.ts";
import type { Workspace } from "../isolated/workspace.ts";
import { inCopy } from "./copy/clone.ts";
import { childOf, entriesIn, isReachable, makeFoldersAbove, PathSet } from "./folders.ts";
import { isDependency } from "./names.ts";
import { shows, type UsersFiles } from "./users-files.ts";

const MOST_LINKS = 40;

/** The view as file tools see it. They run outside any mount, so they look through the layers one by one. */
export function layeredFiles(
  checkout: string,
  workspace: Workspace,
  agentDir: string,
  usersFiles: () => Promise<UsersFiles>,
): ViewFiles {
  const { root, viewFolder: folder } = workspace;
  const innerPath = (path: string): RawPath => toRaw(relative(root, placeInTree(path)));
  const wasProvided = (path: RawPath): boolean => new PathSet(folder.state.given).covers(path);

  /** The place in the tree of a path in any layer. Other paths stay as they are. */
  function placeInTree(path: string): string {
    const layer = [root, folder.setup, checkout].find((top) => isInside(top, path));
    return layer ? join(root, relative(layer, path)) : path;
  }

  /** The layers that have `path`, uppermost first. */
  async function layersWith(path: RawPath, onlyFirst = false): Promise<string[]> {
    const found: string[] = [];
    for (const layer of [root, folder.setup, checkout]) {
      // A file, or the mark of a deleted one, hides what the lower layers have at or under its path.
      if (!isReachable(layer, path)) break;
      const stats = statOf(onDisk(layer, path));
      if (stats?.isCharacterDevice()) break;
      if (stats && layer === checkout) {
        const files = await usersFiles();
        if (path && !shows(files, path) && !files.shown.above.has(path)) break;
      }
      if (stats && (stats.isDirectory() || !found.length)) found.push(layer);
      if (stats && (onlyFirst || !stats.isDirectory())) break;
      const { inTree, setup } = folder.state;
      const isWhole =
        layer === root ? inTree?.kind === "copy" : setup?.kind === "copy" && new PathSet(setup.paths).covers(path);
      if (isWhole) break;
    }
    return found;
  }

  async function resolveLinks(path: string, links = 0): Promise<string> {
    if (links > MOST_LINKS) throw new Error(`${path} is behind a loop of links.`);
    const place = placeInTree(path);
    if (!isInside(root, place)) {
      const real = realTarget(place);
      return isInside(root, placeInTree(real)) ? resolveLinks(real, links + 1) : real;
    }
    const names = relative(root, place).split(sep).filter(Boolean);
    for (let depth = 1; depth <= names.length; depth++) {
      const inner = names.slice(0, depth).join(sep);
      const [layer] = await layersWith(toRaw(inner), true);
      if (!layer) break;
      if (!statOf(join(layer, inner))?.isSymbolicLink()) continue;
      // A link of the user's is meant from where it lies in the checkout.
      const target = resolve(layer === folder.setup ? root : layer, inner, "..", readlinkSync(join(layer, inner)));
      return resolveLinks(join(target, ...names.slice(depth)), links + 1);
    }
    // No link is left in it, but a file system that ignores case may spell it in another way.
    return realTarget(place);
  }

  async function locate(path: string): Promise<string[]> {
    const inner = innerPath(path);
    const layers = await layersWith(inner, !(await isIgnored(inner)));
    // Of a folder that only leads to ignored files, the checkout's version is full of the user's other files.
    const isShown = !layers.includes(checkout) || (await usersFiles()).shown.covers(inner);
    return (isShown ? layers : [root]).map((layer) => join(layer, toText(inner)));
  }

  async function isIgnored(path: RawPath): Promise<boolean> {
    if (wasProvided(path)) return true;
    const isFolderInBoth = [root, checkout].every((layer) => statOf(onDisk(layer, path))?.isDirectory());
    return path !== "" && isFolderInBoth && (await usersFiles()).shown.covers(path);
  }

  async function list(path: string): Promise<{ name: string; isFolder: boolean }[]> {
    const inner = innerPath(path);
    const layers = await layersWith(inner);
    const names = new Set(layers.flatMap((layer) => entriesIn(layer, inner).map(({ name }) => name)));
    const listed = [];
    for (const name of names) {
      const [layer] = await layersWith(childOf(inner, name), true);
      if (!layer) continue;
      const real = await resolveLinks(join(root, toText(childOf(inner, name)))).catch(() => undefined);
      const [top] = real && isInside(root, real) ? await layersWith(innerPath(real), true) : [];
      const file = real && top ? join(top, toText(innerPath(real))) : real;
      listed.push({ name: toText(name), isFolder: file !== undefined && statOf(file)?.isDirectory() === true });
    }
    return listed;
  }

  async function hidesFilesIn(place: string): Promise<boolean> {
    if (isInside(root, place) || !isInside(checkout, place) || isInside(folder.path, place)) return false;
    const secrets = (await usersFiles()).sensitive.map((path) => join(checkout, toText(path)));
    return [...secrets, ...credentialPaths(agentDir)].some((secret) => isInside(place, secret) && statOf(secret));
  }

  async function isUsersLink(path: string, target: string): Promise<boolean> {
    if (!isInside(root, placeInTree(path))) return false;
    const inner = innerPath(path);
    const isCredential = (secret: string): boolean => isInside(secret, target) || isInside(target, secret);
    return (
      realTarget(join(checkout, toText(inner))) === target &&
      shows(await usersFiles(), inner) &&
      !credentialPaths(agentDir).map(realTarget).some(isCredential)
    );
  }

  /** An edit will land, so it is made to the user's text, not to a copy that names the workspace. */
  function restoreOriginal(path: RawPath): void {
    if (folder.state.inTree?.kind !== "copy" || !wasProvided(path)) return;
    const [original, copy] = [checkout, root].map((tree) => readEntry(onDisk(tree, path))?.bytes);
    if (original && copy?.toString("latin1") === inCopy(original.toString("latin1"), checkout, root))
      writeFileSync(onDisk(root, path), original);
  }

  async function readyToWrite(path: string): Promise<void> {
    const inner = innerPath(path);
    if (isDependency(inner) && ((await usersFiles()).shown.covers(inner) || wasProvided(inner))) {
      throw new Error(
        `${path} is blocked: it belongs to an installed package, which is no part of the project. Change the project's own files, or its list of dependencies.`,
      );
    }
    if (!isReachable(root, inner) || statOf(onDisk(root, inner))?.isCharacterDevice()) {
      const deleted = [...parentsOf(inner), inner].find((step) => statOf(onDisk(root, step))?.isCharacterDevice());
      if (deleted) removeTree(onDisk(root, deleted));
      return;
    }
    const [layer] = await layersWith(inner, true);
    if (layer === root) restoreOriginal(inner);
    const stats = layer && layer !== root ? statOf(onDisk(layer, inner)) : undefined;
    if (!layer || !stats?.isFile()) return;
    makeFoldersAbove(root, inner);
    copyFileSync(onDisk(layer, inner), onDisk(root, inner), constants.COPYFILE_EXCL);
    chmodSync(onDisk(root, inner), stats.mode);
    if (layer === checkout) workspace.noteCopied([toText(inner)]);
  }

  return { resolve: resolveLinks, locate, list, hidesFilesIn, isUsersLink, readyToWrite };
}
