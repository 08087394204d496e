import type { SandboxSettings } from "../../config/sandbox.ts";

/** Decides on the hosts that a run's commands try to reach. Each is given as `name:port`. */
export interface HostGate {
  /** The rules that hold now: the setting's, and the hosts that the user has allowed since. */
  rules(): readonly string[];
  /** May ask the user, and reports a refusal. `ended` aborts with the command, which withdraws the question. */
  admits(host: string, ended: AbortSignal): Promise<boolean>;
}

export interface Sandbox {
  settings: SandboxSettings;
  agentDir: string;
  /** Its private temp folder. */
  temp: string;
  /** The other folders that can be written. */
  writable: readonly string[];
  /** Folders that stay readable even where they lie in a hidden one. */
  readable: readonly string[];
  /** Files and folders to hide, beyond the credentials. */
  hidden: readonly string[];
  /** Variables to set, whatever the command inherits. */
  setEnv: Record<string, string>;
  /** Counts only where the network is a list. Without it, the list alone decides. */
  hosts?: HostGate;
}

/** The proxy and forwarded ports through which one command reaches the allowed hosts. */
export interface Gateway {
  /** The proxy's port on the loopback that the command sees. */
  proxyPort: number;
  /** The listed ports of the user's own loopback. */
  loopbackPorts: readonly number[];
  /** On Linux, a folder with one Unix socket for each of those ports, named by its number. */
  sockets?: string;
  close(): Promise<void>;
}
