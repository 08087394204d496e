import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { statOf } from "../../../git/entry.ts";
import { onDisk, type RawPath, toText } from "../../../git/paths.ts";
import { removeTreeInSteps } from "../../isolated/scrub.ts";
import { planCopyCaches, unconfinedCaches } from "../caches/copies.ts";
import { entriesIn, movePaths, PathSet } from "../folders.ts";
import type { Layers, ViewParts } from "../layers.ts";
import { isSecretName, nameOf } from "../names.ts";
import { relocateEnv } from "../relocate.ts";
import { clone } from "./clone.ts";

/** The secrets that the user has put at the top of the checkout since the view was filled. */
function newSecrets(checkout: string, root: string): RawPath[] {
  const names = entriesIn(checkout, "").map(({ name }) => name);
  return names.filter((name) => isSecretName(name) && !statOf(onDisk(root, name)));
}

/** The copy view. The tree holds real copies of the user's ignored files: one set for the child, and one for checks. */
export function copyLayers({ checkout, root, folder, paths, progress }: ViewParts): Layers {
  let names: Set<string> | undefined;
  const fileNames = async (): Promise<Set<string>> => (names ??= new Set((await paths()).map(nameOf)));
  return {
    kind: "copy",
    hasLeaked: () => false,
    takeOut: (ignored, own) => movePaths(root, folder.clones("check"), ignored, own),

    async fill(source, { hidden }, own, signal) {
      const { given, setup } = folder.state;
      const ofSetup = new PathSet(setup?.paths ?? []);
      const wanted = new PathSet(given).outermost().filter((path) => !own.covers(path));
      movePaths(folder.clones(source), root, wanted);
      await removeTreeInSteps(folder.clones(source));
      const sources = new Map(wanted.map((path) => [path, ofSetup.has(path) ? folder.setup : checkout]));
      const stateFile = folder.cloneState(source);
      await clone({ root, sources, hidden, own, rewrite: checkout, stateFile, signal, progress });
    },

    async place(cachesOf, files, request) {
      const privateFolder = join(folder.caches(cachesOf), "private");
      mkdirSync(privateFolder, { recursive: true });
      const wrappers = join(folder.caches(cachesOf), "wrappers");
      const options = { ...request, checkout, root, files, privateFolder, wrappers, scratch: folder.scratch, progress };
      const caches = request.isConfined ? await planCopyCaches(options, await fileNames()) : unconfinedCaches(options);
      return {
        folderOf: (cwd) => cwd,
        prefix: () => [],
        moved: (inherited) => relocateEnv(inherited, checkout, root),
        cacheEnv: caches.env,
        readable: caches.readable,
        writable: [root, privateFolder],
        hidden: [...files.sensitive, ...newSecrets(checkout, root)].map((path) => join(checkout, toText(path))),
        leave: async () => {},
      };
    },
  };
}
