import { flag, isObject, type Reader, readFields, words, wrong } from "../contract/values.ts";
import { folder } from "./folder.ts";

export interface SandboxSettings {
  network: boolean;
  /** Environment variables to pass on, beyond the usual ones. */
  env: readonly string[];
  /** Folders that a view lays over, beyond the usual caches. */
  caches: readonly string[];
}

export const DEFAULT_SANDBOX: SandboxSettings = { network: false, env: [], caches: [] };

const folders: Reader<string[]> = (value, field) => words(value, field).map((path) => folder(path, field));

export const sandbox: Reader<SandboxSettings> = (value, field) => {
  if (!isObject(value)) throw wrong(field, 'an object such as {"network": true}', value);
  return { ...DEFAULT_SANDBOX, ...readFields<SandboxSettings>(value, { network: flag, env: words, caches: folders }) };
};

/** What a worker and the user whose run it has both allow. */
export function narrowerSandbox(
  own: SandboxSettings,
  guest: Pick<SandboxSettings, "network" | "env">,
): SandboxSettings {
  return { ...own, network: own.network && guest.network, env: own.env.filter((name) => guest.env.includes(name)) };
}
