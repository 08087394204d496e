import { isAbsolute, resolve } from "node:path";
import { expandHome } from "../base/paths.ts";
import { flag, type Reader, section, text, words, wrong } from "../contract/values.ts";
import { commonNetwork, type Network, readHostRule } from "../rules/rights/hosts.ts";
import { attempt } from "../text/plain.ts";

export interface SandboxSettings {
  network: Network;
  /** On macOS, whether commands may use the machine's loopback. Linux gives each a private one. */
  loopback: boolean;
  /** Environment variables to pass on, beyond the usual ones. */
  env: readonly string[];
  /** Folders that a view lays over, beyond the usual caches. */
  caches: readonly string[];
}

/** The sandbox that a run asks of a remote worker. A list goes in `hosts`: in `network`, an older worker reads it as true. */
export interface RequestedSandbox {
  network: boolean;
  hosts?: readonly string[];
  loopback?: boolean;
  env: readonly string[];
}

export const DEFAULT_SANDBOX: SandboxSettings = { network: false, loopback: false, env: [], caches: [] };

/** A folder in the user's settings, which hold for every project and so cannot be relative to one. */
export const folder: Reader<string> = (value, field) => {
  const path = expandHome(text(value, field).trim());
  if (!isAbsolute(path)) throw wrong(field, 'an absolute path, or one that starts with "~/"', value);
  return resolve(path);
};

const folders: Reader<string[]> = (value, field) => words(value, field).map((path) => folder(path, field));

const network: Reader<Network> = (value, field) => {
  // One word without a dot or a port is more likely a misspelt flag than a host.
  if (Array.isArray(value) || (typeof value === "string" && /[.:[*]/.test(value)))
    return [...new Set(words(value, field).map((rule) => readHostRule(rule, field)))];
  const isOpen = attempt(() => flag(value, field));
  if (isOpen !== undefined) return isOpen;
  throw wrong(field, 'true, false or a list of hosts, such as ["example.com", "*.example.org:443"]', value);
};

const READERS = { network, loopback: flag, env: words, caches: folders };

export const sandbox = section<SandboxSettings>(DEFAULT_SANDBOX, READERS, '{"network": true}');

export function requestedSandbox({ network, loopback, env }: SandboxSettings): RequestedSandbox {
  return { network: network === true, hosts: typeof network === "boolean" ? undefined : network, loopback, env };
}

/** What a worker and the user whose run it has both allow. */
export function narrowerSandbox(own: SandboxSettings, requested: RequestedSandbox): SandboxSettings {
  return {
    ...own,
    network: commonNetwork(own.network, requested.hosts ?? requested.network),
    // The whole network includes the loopback.
    loopback: (own.loopback || own.network === true) && (requested.loopback || requested.network),
    env: own.env.filter((name) => requested.env.includes(name)),
  };
}
