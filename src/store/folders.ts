// Belay files its state under a project's path. To know a folder again after it is renamed, it keeps one small file
// for each, named after the folder's inode and time of birth. The device is left out, since a restart can renumber it.
import { statSync } from "node:fs";
import { join } from "node:path";
import { fields, texts } from "../base/shape.ts";
import { type Kind, readCache, writeStored } from "../base/stored.ts";
import { attempt } from "../text/plain.ts";

export interface KnownFolder {
  /** The paths under which it may have state. */
  paths: readonly string[];
  /** Earlier paths where another folder stands now, so that Belay cannot tell whose the state there is. */
  replaced: readonly string[];
}

const FOLDER: Kind<KnownFolder> = {
  name: "list of a folder's paths",
  format: 1,
  shape: fields<KnownFolder>({ paths: texts, replaced: texts }),
};

/** Undefined if the folder is gone, or its file system keeps no time of birth: an inode alone is soon used again. */
export function identityOf(folder: string): string | undefined {
  const stat = attempt(() => statSync(folder, { bigint: true }));
  return stat?.birthtimeNs ? `${stat.ino}-${stat.birthtimeNs}` : undefined;
}

function fileOf(state: string, folder: string): string | undefined {
  const identity = identityOf(folder);
  return identity && join(state, "folders", `${identity}.json`);
}

export function knownFolder(state: string, folder: string): KnownFolder {
  const file = fileOf(state, folder);
  return (file && attempt(() => readCache(FOLDER, file))) || { paths: [], replaced: [] };
}

export function storeFolder(state: string, folder: string, known: KnownFolder): void {
  const file = fileOf(state, folder);
  if (file) writeStored(FOLDER, file, known);
}

/** Notes that `folder` has state under `path`. It never fails, since "belay adopt" can do without the note. */
export function rememberFolder(state: string, folder: string, path = folder): void {
  const { paths, replaced } = knownFolder(state, folder);
  if (!paths.includes(path)) attempt(() => storeFolder(state, folder, { paths: [...paths, path], replaced }));
}
