import type { Isolation } from "../../drivers/child.ts";
import { listed } from "../../text/plain.ts";

/** What a sandboxed child's prompt says that it can reach. */
export function networkRole({ sandbox, hosts }: Pick<Isolation, "sandbox" | "hosts">): string {
  if (!sandbox) return "";
  const { network, loopback } = sandbox;
  if (network === true) return "Your shell has the network.";
  const sharedLoopback = loopback ? "It shares localhost with the user's machine." : "It cannot listen on a port.";
  const local =
    process.platform === "darwin"
      ? sharedLoopback
      : "Each command has a localhost of its own, for servers that it starts.";
  if (network === false) return `Your shell has no network, so it can download nothing. ${local}`;
  const rules = hosts?.rules() ?? network;
  return (
    `Your shell's network is a list of hosts, reached through the proxy variables that are set: ${listed(rules, 30) || "none yet"}. ` +
    `Another host is refused unless the user allows it; report it, and do not look for a way around. ${local}`
  );
}
