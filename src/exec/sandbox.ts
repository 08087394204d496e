// The OS confines a sandboxed shell: bubblewrap on Linux, Seatbelt on macOS.
import { allowsHost } from "../rules/rights/hosts.ts";
import { bubblewrap } from "./sandbox/bubblewrap.ts";
import { environmentOf } from "./sandbox/environment.ts";
import { seatbelt } from "./sandbox/seatbelt.ts";
import type { Gateway, Sandbox } from "./sandbox/types.ts";

export { checkSandbox } from "./sandbox/probe.ts";
export type { HostGate, Sandbox } from "./sandbox/types.ts";

async function gatewayOf({ settings: { network }, hosts }: Sandbox, isMac: boolean): Promise<Gateway | undefined> {
  if (typeof network === "boolean") return undefined;
  const { openGateway } = await import("./sandbox/proxy.ts");
  return openGateway(hosts ?? { rules: () => network, admits: async (host) => allowsHost(network, host) }, !isMac);
}

/** The command line and environment that run `argv` confined. `end` must be called once the command has ended. */
export async function confine(sandbox: Sandbox, argv: readonly string[], cwd: string, inherited: NodeJS.ProcessEnv) {
  const isMac = process.platform === "darwin";
  const gateway = await gatewayOf(sandbox, isMac);
  const end = async (): Promise<void> => gateway?.close();
  try {
    const env = environmentOf(sandbox, inherited, isMac ? sandbox.temp : "/tmp", gateway);
    const prefix = isMac ? seatbelt(sandbox, env, gateway) : bubblewrap(sandbox, cwd, env, gateway);
    return { argv: [...prefix, ...argv], env, end };
  } catch (error) {
    await end();
    throw error;
  }
}
