// What becomes of a host that a run's sandbox is not set to allow: the user is asked, and a refusal is a warning.

import type { SandboxSettings } from "../../config/sandbox.ts";
import type { ParentServices } from "../../drivers/child.ts";
import { driverOf } from "../../drivers/choose.ts";
import type { HostGate } from "../../exec/sandbox.ts";
import { allowsHost, type Network } from "../../rules/rights/hosts.ts";
import { approvedHosts, recordApprovedHost } from "../../store/approvals.ts";
import type { Lease } from "../../store/lease.ts";
import { listed, oneLine } from "../../text/plain.ts";

const CHOICES = { once: "Once: for this run", always: "Always: for this project", no: "No" };
/** The connection waits for the answer, and nobody may be at the screen. */
const ANSWER_MS = 60_000;
/** A command that tries host after host must not flood the user or the record. */
const MOST_REFUSED = 20;

function setRefused(lease: Lease, hosts: readonly string[]): void {
  const { record } = lease;
  if (!hosts.length && !record.refusedHosts) return;
  lease.set({ refusedHosts: hosts.length ? hosts : undefined });
  const where = record.hosted ? "in their own belay.json and in the worker's" : "in their own belay.json";
  const text = `The sandbox refused ${listed(hosts, 8)}. Only the user can allow a host, with "sandbox.network" ${where}.`;
  lease.warn("host-refused", hosts.length ? text : undefined);
}

/** The setting, with the hosts that the user has allowed for the run's project. A worker adds none to a hosted run's. */
export function networkOf({ store, record }: Lease, { network }: SandboxSettings): Network {
  if (typeof network === "boolean" || record.hosted) return network;
  return [...new Set([...network, ...approvedHosts(store, record.plan.project)])];
}

/** Undefined unless the network is a list. Takes back the run's warning about hosts that have been allowed since. */
export function hostGateFor(lease: Lease, parent: ParentServices, settings: SandboxSettings): HostGate | undefined {
  const { store, record } = lease;
  const refused = (): readonly string[] => record.refusedHosts ?? [];
  const forgive = (network: Network): void => {
    const still = refused().filter((host) => !allowsHost(network, host));
    setRefused(lease, still);
  };
  // What another machine refused, the settings here cannot allow.
  if (!driverOf(record.plan).hasOwnSetup && refused().length) forgive(networkOf(lease, settings));
  if (typeof settings.network === "boolean") return undefined;

  const allowedOnce: string[] = [];
  const rules = (): string[] => [...(networkOf(lease, settings) as readonly string[]), ...allowedOnce];
  /** One question serves every connection to its host. */
  const questions = new Map<string, Promise<void>>();

  const ask = async (host: string, ended: AbortSignal): Promise<void> => {
    const answer = await parent.choose({
      title: `Belay: let ${oneLine(record.name, 60)} (${record.id}) connect to ${host}?`,
      choices: Object.values(CHOICES),
      signal: ended,
      timeoutMs: ANSWER_MS,
      // While this one waited its turn, another run's question may have had the answer "always".
      isSettled: () => allowsHost(rules(), host),
    });
    if (answer === CHOICES.always) recordApprovedHost(store, record.plan.project, host);
    else if (answer === CHOICES.once) allowedOnce.push(host);
    // The command gave up before the user could answer, so the next one asks again.
    else if (ended.aborted) questions.delete(host);
  };

  const admits = async (host: string, ended: AbortSignal): Promise<boolean> => {
    if (!allowsHost(rules(), host) && (refused().includes(host) || refused().length < MOST_REFUSED)) {
      // Noted first, so that it is in the record even if the run ends while the question is open.
      setRefused(lease, [...new Set([...refused(), host])]);
      if (!record.hosted && !questions.has(host)) questions.set(host, ask(host, ended));
      await questions.get(host);
    }
    if (!allowsHost(rules(), host)) return false;
    forgive([host]);
    return true;
  };
  return { rules, admits };
}
