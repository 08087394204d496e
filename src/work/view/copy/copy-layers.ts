import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { CommandRequest, Placement } from "../../../exec/view.ts";
import { statOf } from "../../../git/entry.ts";
import { onDisk, type RawPath, toText } from "../../../git/paths.ts";
import { removeTree } from "../../isolated/scrub.ts";
import { planCopyCaches, unconfinedCaches } from "../caches/copies.ts";
import { entriesIn, movePaths, PathSet } from "../folders.ts";
import type { FillRequest, Layers, ViewParts } from "../layers.ts";
import { isSecretName, nameOf } from "../names.ts";
import { relocateEnv } from "../relocate.ts";
import type { CommandSource } from "../state.ts";
import type { UsersFiles } from "../users-files.ts";
import { clone } from "./clone.ts";

/** The copy view. The tree holds real copies of the user's ignored files: one set for the child, and one for checks. */
export class CopyLayers implements Layers {
  readonly kind = "copy";
  readonly isLive = false;
  readonly #parts: ViewParts;
  #names?: Set<string>;

  constructor(parts: ViewParts) {
    this.#parts = parts;
  }

  async fill({ party, files, own, signal }: FillRequest): Promise<void> {
    const { checkout, root, folder, progress } = this.#parts;
    const { given, setup } = folder.state;
    const ofSetup = new PathSet(setup?.paths ?? []);
    const paths = new PathSet(given).outermost().filter((path) => !own.covers(path));
    movePaths(folder.clones(party), root, paths);
    removeTree(folder.clones(party));
    const sources = new Map(paths.map((path) => [path, ofSetup.has(path) ? folder.setup : checkout]));
    const stateFile = folder.cloneState(party);
    await clone({ root, sources, hidden: files.hidden, own, rewrite: checkout, stateFile, signal, progress });
  }

  hasLeaked(): boolean {
    return false;
  }

  drain(paths: readonly RawPath[], own: PathSet): void {
    const { root, folder } = this.#parts;
    movePaths(root, folder.clones("check"), paths, own);
  }

  /** Those that the user has put at the top of the checkout since the view was filled. */
  #newSecrets(): RawPath[] {
    const { checkout, root } = this.#parts;
    const names = entriesIn(checkout, "").map(({ name }) => name);
    return names.filter((name) => isSecretName(name) && !statOf(onDisk(root, name)));
  }

  async #fileNames(): Promise<Set<string>> {
    this.#names ??= new Set((await this.#parts.paths()).map(nameOf));
    return this.#names;
  }

  async place(
    cachesOf: CommandSource,
    files: UsersFiles,
    { isConfined, hasNetwork, env, signal }: CommandRequest,
  ): Promise<Placement> {
    const { checkout, root, folder, progress } = this.#parts;
    const privateFolder = join(folder.caches(cachesOf), "private");
    mkdirSync(privateFolder, { recursive: true });
    const options = { env, checkout, root, files, privateFolder };
    const caches = isConfined
      ? await planCopyCaches({
          ...options,
          names: await this.#fileNames(),
          hasNetwork,
          wrappers: join(folder.caches(cachesOf), "wrappers"),
          scratch: folder.scratch,
          signal,
          progress,
        })
      : unconfinedCaches(options);
    return {
      folderOf: (cwd) => cwd,
      prefix: () => [],
      moved: (inherited) => relocateEnv(inherited, checkout, root),
      cacheEnv: caches.env,
      readable: caches.readable,
      writable: [root, privateFolder],
      hidden: [...files.closed, ...this.#newSecrets()].map((path) => join(checkout, toText(path))),
      leave: async () => {},
    };
  }
}
