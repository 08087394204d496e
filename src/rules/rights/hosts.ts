// Which hosts a sandbox may reach. A rule is `name` or `*.name`, with or without `:port`. A host is `name:port`.
import { Refusal } from "../../contract/refusal.ts";
import { quoted } from "../../text/plain.ts";

/** No network, the whole network, or the hosts that these rules allow. */
export type Network = boolean | readonly string[];

/** The one spelling of the machine's own address. */
const LOOPBACK = "localhost";
/** A sandbox has no right to listen on a lower port, so none can be forwarded into it. */
const LOWEST_FORWARDED_PORT = 1024;

function partsOf(rule: string): { name: string; port?: number } {
  const [, name = rule, port] = /^(.*):(\d+)$/.exec(rule) ?? [];
  return { name, port: port ? Number(port) : undefined };
}

/** As a URL spells it: lower case, Punycode, and one form for each IP address. Undefined if it is no name. */
function plainName(written: string): string | undefined {
  if (/[\s/\\@?#%]/.test(written) || !URL.canParse(`http://${written}:80`)) return undefined;
  const name = new URL(`http://${written}`).hostname.replace(/\.$/, "");
  if (name === "127.0.0.1" || name === "[::1]") return LOOPBACK;
  return /^(\[[\da-f:]+\]|[\w-]+(\.[\w-]+)*)$/.test(name) && name.length <= 253 ? name : undefined;
}

/** The host that a connection is for. Undefined for a name that no host can have. */
export function hostOf(name: string, port: number): string | undefined {
  const plain = plainName(name);
  return plain && port > 0 ? `${plain}:${port}` : undefined;
}

/** A rule as the user wrote it, in its one spelling. */
export function readHostRule(written: string, field: string): string {
  const refuse = (why: string): Refusal => new Refusal(`"${field}" lists ${quoted(written)}, ${why}`);
  const { name: pattern, port } = partsOf(written.trim());
  const wildcard = pattern.startsWith("*.") ? "*." : "";
  const name = plainName(pattern.slice(wildcard.length));
  if (pattern === "*") throw refuse(`which is not a host. To allow every host, set "${field}" to true.`);
  if (!name || (wildcard && /^(\[.*|[\d.]+)$/.test(name)) || port === 0 || (port ?? 0) > 65535)
    throw refuse('which is not a host. Write "name" or "*.name", with or without ":port", and no scheme or path.');
  const rule = `${wildcard}${name}${port ? `:${port}` : ""}`;
  if (isLoopback(rule) && !loopbackPorts([rule]).length)
    throw refuse(
      `but your own machine is opened port by port, from ${LOWEST_FORWARDED_PORT} up. Write it as in "localhost:4873".`,
    );
  return rule;
}

/** Whether `rule` allows all that `other` does, which may be a host or another rule. */
function covers(rule: string, other: string): boolean {
  const [wide, narrow] = [partsOf(rule), partsOf(other)];
  const fitsName = wide.name.startsWith("*.") ? narrow.name.endsWith(wide.name.slice(1)) : wide.name === narrow.name;
  return fitsName && (wide.port === undefined || wide.port === narrow.port);
}

export function allowsHost(network: Network, host: string): boolean {
  return typeof network === "boolean" ? network : network.some((rule) => covers(rule, host));
}

/** Allows exactly the hosts that both allow. */
export function commonNetwork(one: Network, other: Network): Network {
  if (typeof one === "boolean") return one && other;
  if (typeof other === "boolean") return other && one;
  const candidates = one.map(partsOf).flatMap((first) =>
    other.map(partsOf).flatMap((second) => {
      const port = first.port ?? second.port;
      return [first.name, second.name].map((name) => (port ? `${name}:${port}` : name));
    }),
  );
  return [...new Set(candidates)].filter((rule) => allowsHost(one, rule) && allowsHost(other, rule));
}

const isLoopback = (host: string): boolean => partsOf(host).name === LOOPBACK;

/** The ports of the user's own machine that these rules open. */
export function loopbackPorts(rules: readonly string[]): number[] {
  const ports = rules.filter(isLoopback).map((rule) => partsOf(rule).port ?? 0);
  return [...new Set(ports)].filter((port) => port >= LOWEST_FORWARDED_PORT);
}

/** The user's own proxy for a host, if any. As in curl, a name in `no_proxy` stands for its subdomains too. */
export function upstreamProxy(
  env: Record<string, string | undefined>,
  scheme: "http" | "https",
  host: string,
): string | undefined {
  const variable = (name: string): string => (env[name] || env[name.toUpperCase()] || "").trim();
  const exceptions = variable("no_proxy")
    .toLowerCase()
    .split(/[\s,]+/);
  const direct = exceptions.map((entry) => entry.replace(/^\*?\./, "")).flatMap((name) => [name, `*.${name}`]);
  if (isLoopback(host) || exceptions.includes("*") || allowsHost(direct, host)) return undefined;
  const proxy = variable(`${scheme}_proxy`) || variable("all_proxy");
  return !proxy || proxy.includes("://") ? proxy || undefined : `http://${proxy}`;
}
