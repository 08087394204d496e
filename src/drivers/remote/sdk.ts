// Temporal's SDK is an optional peer, and is loaded only here.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type * as ClientSdk from "@temporalio/client";
import type * as WorkerSdk from "@temporalio/worker";
import { readTextFile } from "../../base/text-file.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { Remote } from "../../contract/remote.ts";
import { codeOf, shellWord } from "../../text/plain.ts";

export type { ClientSdk, WorkerSdk };

function installCommand(packages: string): string {
  const here = fileURLToPath(import.meta.url);
  const [, prefix] = /^(.*)[\\/]node_modules[\\/]pi-belay[\\/]/.exec(here) ?? [];
  if (!prefix)
    return `npm ci --prefix ${shellWord(here.replace(/[\\/](dist|src[\\/]drivers[\\/]remote)[\\/][^\\/]*$/, ""))}`;
  return `npm install ${existsSync(join(prefix, "package.json")) ? `--prefix ${shellWord(prefix)}` : "--global"} ${packages}`;
}

async function load<Sdk>(importing: () => Promise<Sdk>, what: string, packages: string): Promise<Sdk> {
  try {
    return await importing();
  } catch (error) {
    if (!codeOf(error)?.endsWith("MODULE_NOT_FOUND")) throw error;
    throw new Refusal(`${what} needs Temporal's SDK (${packages}). Install it with: ${installCommand(packages)}`);
  }
}

export const loadClientSdk = (): Promise<typeof ClientSdk> =>
  load(() => import("@temporalio/client"), "A remote run", "@temporalio/client");

export const loadWorkerSdk = (): Promise<typeof WorkerSdk> =>
  load(
    () => import("@temporalio/worker"),
    "A worker",
    "@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity",
  );

function secretOf(remote: Remote, field: keyof Remote & `${string}Env`): string | undefined {
  const name = remote[field];
  const value = name && process.env[name]?.trim();
  if (name && !value)
    throw new Refusal(`"remote.${field}" names ${name}, which is not set. Set it, or remove the field.`);
  return value;
}

function pemOf(remote: Remote, field: keyof Remote & `tls${string}Env`): Buffer | undefined {
  const value = secretOf(remote, field);
  if (!value) return undefined;
  const pem = value.includes("-----BEGIN") ? value : existsSync(value) ? readTextFile(value) : undefined;
  if (pem?.includes("-----BEGIN")) return Buffer.from(pem);
  throw new Refusal(`${remote[field]} ("remote.${field}") must hold PEM text, or the path of a PEM file.`);
}

/** The same for a client's connection and for a worker's. */
export function connectionOptions(
  remote: Remote,
): Pick<WorkerSdk.NativeConnectionOptions, "address" | "tls" | "apiKey"> {
  const apiKey = secretOf(remote, "apiKeyEnv");
  const [ca, crt, key] = [pemOf(remote, "tlsCaEnv"), pemOf(remote, "tlsCertEnv"), pemOf(remote, "tlsKeyEnv")];
  const isSecure = remote.tls ?? Boolean(apiKey || ca || crt);
  return {
    address: remote.address,
    apiKey,
    tls: isSecure && { serverRootCACertificate: ca, clientCertPair: crt && key && { crt, key } },
  };
}
