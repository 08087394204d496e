// An extension may keep `pi`, or a server, in a variable at the top of its module. If a child's copy shared that
// variable, it would take it from the parent and leave it dead at its end. So each copy has a module of its own.
import { readFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { pathToFileURL } from "node:url";
import type { ExtensionFactory, LoadExtensionsResult } from "@earendil-works/pi-coding-agent";
import { Mutex } from "../../base/mutex.ts";
import { attempt } from "../../text/plain.ts";
import type { Sdk } from "../host.ts";

/** Pi has one cache of evaluated modules for the whole process, so loads take turns. */
const loading = new Mutex();

/** Node never frees a module. So modules are numbered, and a later child takes over those of one that has ended. */
const users: (WeakRef<object> | undefined)[] = [];

/** Says that the child with these copies has ended. */
export function releaseModules({ runtime }: LoadExtensionsResult): void {
  const number = users.findIndex((user) => user?.deref() === runtime);
  if (number >= 0) users[number] = undefined;
}

const isEsModule = (path: string): boolean =>
  path.endsWith(".mjs") ||
  (path.endsWith(".js") &&
    attempt(() => JSON.parse(readFileSync(findPackageJSON(pathToFileURL(path)) ?? "", "utf8")).type) === "module");

/**
 * Pi leaves an ES module to Node, which evaluates each address once. One that Node cannot load, since it imports Pi's
 * packages, is compiled by Pi like any other file.
 */
async function importApart(path: string, number: number): Promise<ExtensionFactory | undefined> {
  if (!isEsModule(path)) return undefined;
  const module = await import(`${pathToFileURL(path)}?belay-copy=${number}`).catch(() => undefined);
  return typeof module?.default === "function" ? module.default : undefined;
}

export interface Wanted {
  /** Files that the parent has loaded. */
  files: string[];
  /** Anything else that Pi can load. */
  sources: string[];
  factories: ExtensionFactory[];
  /** Where their `pi.exec` runs by default. */
  cwd: string;
}

export async function loadCopies(sdk: Sdk, { files, sources, factories, cwd }: Wanted): Promise<LoadExtensionsResult> {
  if (!files.length && !sources.length && !factories.length)
    return { extensions: [], errors: [], runtime: sdk.createExtensionRuntime() };
  const options = {
    cwd,
    agentDir: sdk.getAgentDir(),
    settingsManager: sdk.SettingsManager.inMemory({}, { projectTrusted: false }),
    noExtensions: true,
    noSkills: true,
    noPromptTemplates: true,
    noThemes: true,
    noContextFiles: true,
  };
  return loading.run(async () => {
    const number = [...users, undefined].findIndex((user) => !user?.deref());
    const imported: { name: string; factory: ExtensionFactory }[] = [];
    for (const name of files) {
      const factory = await importApart(name, number);
      if (factory) imported.push({ name, factory });
    }
    // Pi empties its cache when a loader loads for the second time.
    const empty = new sdk.DefaultResourceLoader(options);
    await empty.reload();
    await empty.reload();
    const loader = new sdk.DefaultResourceLoader({
      ...options,
      additionalExtensionPaths: [...files.filter((file) => !imported.some(({ name }) => name === file)), ...sources],
      extensionFactories: [...imported, ...factories],
    });
    await loader.reload();
    const loaded = loader.getExtensions();
    users[number] = new WeakRef(loaded.runtime);
    for (const { name } of imported)
      for (const item of [...loaded.extensions, ...loaded.errors])
        if (item.path === `<inline:${name}>`) Object.assign(item, { path: name, resolvedPath: name });
    return loaded;
  });
}
