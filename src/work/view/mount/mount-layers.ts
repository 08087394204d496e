import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isInside } from "../../../base/paths.ts";
import { statOf } from "../../../git/entry.ts";
import { onDisk, type RawPath } from "../../../git/paths.ts";
import { removeTree } from "../../isolated/scrub.ts";
import { planMountedCaches } from "../caches/caches.ts";
import { clone, fileSystemNow } from "../copy/clone.ts";
import { childOf, entriesIn, isReachable, movePaths, PathSet } from "../folders.ts";
import type { Layers, ViewParts } from "../layers.ts";
import { relocateEnv } from "../relocate.ts";
import type { CommandSource } from "../state.ts";
import type { UsersFiles } from "../users-files.ts";
import { refreshMask } from "./mask.ts";
import { type Mount, type Mounter, prepareMounts, whyNoOverlay } from "./overlay.ts";

/** Whether each cache can take an overlay. It depends on the mounts in and around it, which seldom change. */
const canOverlay = new Map<string, boolean>();

/** Node cannot remove the attribute by which a folder hides the lower layers, so its contents move to a new one. */
function remakeFolder({ root, folder }: ViewParts, path: RawPath, mode: number): void {
  const old = join(folder.scratch, "remade");
  removeTree(old);
  mkdirSync(folder.scratch, { recursive: true });
  renameSync(onDisk(root, path), old);
  mkdirSync(onDisk(root, path), { mode });
  for (const { name } of entriesIn(old, "")) renameSync(onDisk(old, name), onDisk(root, childOf(path, name)));
}

/**
 * The mount view. One overlay shows, from the top down: the workspace's tree, which takes every write; what `setup`
 * made; the mask; and the checkout. Each cache has an overlay of its own.
 */
export function mountLayers(parts: ViewParts, mounter: Mounter): Layers {
  const { checkout, root, folder, caches: more, progress } = parts;
  /** The files that the last command was shown. */
  let masked: UsersFiles | undefined;

  async function cacheMounts(caches: readonly string[], source: CommandSource, signal?: AbortSignal): Promise<Mount[]> {
    const untried = caches.filter((cache) => !canOverlay.has(cache));
    const works = async (some: string[]): Promise<boolean> => !(await whyNoOverlay(mounter, folder.scratch, some));
    const allWork = !untried.length || (await works(untried));
    for (const cache of untried) canOverlay.set(cache, allWork || (await works([cache])));

    const mounts: Mount[] = [];
    for (const cache of caches) {
      const name = hash("sha256", cache).slice(0, 12);
      const [top, ofSetup] = [join(folder.caches(source), name), join(folder.caches("setup"), name)];
      const below = [...(existsSync(ofSetup) ? [ofSetup] : []), cache];
      mounts.push({ top, below: canOverlay.get(cache) ? below : [], at: [cache] });
      if (canOverlay.get(cache) || existsSync(`${top}.json`)) continue;
      const [from = cache] = below;
      const sources = new Map(readdirSync(from, "latin1").map((entry) => [entry, from]));
      const none = new PathSet([]);
      mkdirSync(top, { recursive: true });
      await clone({ root: top, sources, hidden: none, own: none, stateFile: `${top}.json`, signal, progress });
    }
    return mounts;
  }

  return {
    kind: "mount",
    hasLeaked: () => masked !== undefined && refreshMask(folder.mask, checkout, masked),

    /** A folder that a command removed, or removed and made again, hides all that lies below it in the other layers. */
    async fill() {
      const { mountedAt, remade = {}, given } = folder.state;
      if (mountedAt === undefined) return folder.update({ mountedAt: fileSystemNow(folder.mask) });
      for (const path of new PathSet(given).above) {
        const stats = isReachable(root, path) ? statOf(onDisk(root, path)) : undefined;
        if (stats?.isCharacterDevice()) removeTree(onDisk(root, path));
        const bornAt = stats?.birthtimeMs;
        if (!stats?.isDirectory() || (bornAt && (bornAt <= mountedAt || bornAt === remade[path]))) continue;
        remakeFolder(parts, path, stats.mode);
        remade[path] = statOf(onDisk(root, path))?.birthtimeMs ?? 0;
      }
      folder.update({ remade });
    },

    takeOut(paths, own) {
      const spent = join(folder.scratch, "spent");
      movePaths(root, spent, paths, own);
      for (const path of [spent, folder.caches("check")]) removeTree(path);
    },

    async place(cachesOf, files, { isConfined, env, signal }) {
      const privateFolder = join(folder.caches(cachesOf), "private");
      mkdirSync(privateFolder, { recursive: true });
      const plan = planMountedCaches({ env, checkout, files, privateFolder }, dirname(folder.path), more);
      const caches = await cacheMounts(plan.overlaid, cachesOf, signal);
      masked = files;
      refreshMask(folder.mask, checkout, files);

      const below = [...(existsSync(folder.setup) ? [folder.setup] : []), folder.mask, checkout];
      const mounts = prepareMounts(mounter, folder.scratch, [{ top: root, below, at: [root, checkout] }, ...caches]);
      return {
        // A server outside the namespace finds the checkout at the checkout's path, so only a sandbox starts there.
        folderOf: (cwd) => (isConfined && isInside(root, cwd) ? join(checkout, relative(root, cwd)) : cwd),
        prefix: mounts.prefix,
        moved: (inherited) => (isConfined ? inherited : relocateEnv(inherited, checkout, root)),
        cacheEnv: plan.env,
        writable: [root, checkout, privateFolder, ...plan.overlaid],
        readable: [],
        hidden: [],
        leave: async () => mounts.remove(),
      };
    },
  };
}
