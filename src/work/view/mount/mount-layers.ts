import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { sha256 } from "../../../base/hash.ts";
import { isInside } from "../../../base/paths.ts";
import type { CommandRequest, Placement } from "../../../exec/view.ts";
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
import { Mask } from "./mask.ts";
import { type Mount, type Mounter, prepareMounts, whyNotOver } from "./overlay.ts";

/** Whether each cache can be laid over. It depends on the mounts in and around it, which seldom change. */
const canLayOver = new Map<string, boolean>();

/**
 * The mount view. One overlay shows, from the top down: the workspace's tree, which takes every write; what `setup`
 * made; the mask; and the checkout. Each cache has an overlay of its own.
 */
export class MountLayers implements Layers {
  readonly kind = "mount";
  readonly isLive = true;
  readonly #parts: ViewParts;
  readonly #mounter: Mounter;
  #mask?: { of: UsersFiles; mask: Mask };

  constructor(parts: ViewParts, mounter: Mounter) {
    this.#parts = parts;
    this.#mounter = mounter;
  }

  /** A folder that a command removed, or removed and made again, hides all that lies below it in the other layers. */
  async fill(): Promise<void> {
    const { root, folder } = this.#parts;
    const { mountedAt, remade = {}, given } = folder.state;
    if (mountedAt === undefined) return folder.update({ mountedAt: fileSystemNow(folder.mask) });
    for (const path of new PathSet(given).above) {
      const stats = isReachable(root, path) ? statOf(onDisk(root, path)) : undefined;
      if (stats?.isCharacterDevice()) removeTree(onDisk(root, path));
      const bornAt = stats?.birthtimeMs;
      if (!stats?.isDirectory() || (bornAt && (bornAt <= mountedAt || bornAt === remade[path]))) continue;
      this.#remake(path, stats.mode);
      remade[path] = statOf(onDisk(root, path))?.birthtimeMs ?? 0;
    }
    folder.update({ remade });
  }

  /** Node cannot read or remove the attribute that marks such a folder, so its contents move to a new one. */
  #remake(path: RawPath, mode: number): void {
    const { root, folder } = this.#parts;
    const old = join(folder.scratch, "remade");
    removeTree(old);
    mkdirSync(folder.scratch, { recursive: true });
    renameSync(onDisk(root, path), old);
    mkdirSync(onDisk(root, path), { mode });
    for (const { name } of entriesIn(old, "")) renameSync(onDisk(old, name), onDisk(root, childOf(path, name)));
  }

  hasLeaked(): boolean {
    return this.#mask?.mask.refresh() ?? false;
  }

  drain(paths: readonly RawPath[], own: PathSet): void {
    const { root, folder } = this.#parts;
    const spent = join(folder.scratch, "spent");
    movePaths(root, spent, paths, own);
    for (const path of [spent, folder.caches("check")]) removeTree(path);
  }

  async #cacheMounts(caches: readonly string[], party: CommandSource, signal?: AbortSignal): Promise<Mount[]> {
    const { folder, progress } = this.#parts;
    const untried = caches.filter((cache) => !canLayOver.has(cache));
    const works = async (some: readonly string[]): Promise<boolean> =>
      !(await whyNotOver(this.#mounter, folder.scratch, some));
    const allWork = !untried.length || (await works(untried));
    for (const cache of untried) canLayOver.set(cache, allWork || (await works([cache])));

    const mounts: Mount[] = [];
    for (const cache of caches) {
      const name = sha256(cache).slice(0, 12);
      const [top, ofSetup] = [join(folder.caches(party), name), join(folder.caches("setup"), name)];
      const below = [...(existsSync(ofSetup) ? [ofSetup] : []), cache];
      mounts.push({ top, below: canLayOver.get(cache) ? below : [], at: [cache] });
      if (canLayOver.get(cache) || existsSync(`${top}.json`)) continue;
      const [from = cache] = below;
      const sources = new Map(readdirSync(from, "latin1").map((entry) => [entry, from]));
      const none = new PathSet([]);
      mkdirSync(top, { recursive: true });
      await clone({ root: top, sources, hidden: none, own: none, stateFile: `${top}.json`, signal, progress });
    }
    return mounts;
  }

  async place(
    cachesOf: CommandSource,
    files: UsersFiles,
    { isConfined, env, signal }: CommandRequest,
  ): Promise<Placement> {
    const { checkout, root, folder, caches: more } = this.#parts;
    const privateFolder = join(folder.caches(cachesOf), "private");
    mkdirSync(privateFolder, { recursive: true });
    const workspace = dirname(folder.path);
    const plan = planMountedCaches({ env, checkout, files, workspace, more, privateFolder });
    const caches = await this.#cacheMounts(plan.laidOver, cachesOf, signal);
    if (this.#mask?.of !== files) this.#mask = { of: files, mask: new Mask(folder.mask, checkout, files) };
    this.#mask.mask.refresh();

    const below = [...(existsSync(folder.setup) ? [folder.setup] : []), folder.mask, checkout];
    const mounts = prepareMounts(this.#mounter, folder.scratch, [
      { top: root, below, at: [root, checkout] },
      ...caches,
    ]);
    return {
      // A server outside the namespace finds the checkout at the checkout's path, so only a sandbox starts there.
      folderOf: (cwd) => (isConfined && isInside(root, cwd) ? join(checkout, relative(root, cwd)) : cwd),
      prefix: mounts.prefix,
      moved: (inherited) => (isConfined ? inherited : relocateEnv(inherited, checkout, root)),
      cacheEnv: plan.env,
      writable: [root, checkout, privateFolder, ...plan.laidOver],
      readable: [],
      hidden: [],
      leave: async () => mounts.remove(),
    };
  }
}
