// Starts an empty sandbox once, so that a launch is refused, with the way out, before a child has spent anything.

import { spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import { textIfReadable } from "../../base/files.ts";
import { realTarget } from "../../base/paths.ts";
import { DEFAULT_SANDBOX } from "../../config/sandbox.ts";
import { Refusal } from "../../contract/refusal.ts";
import { messageOf, oneLine, shellWord } from "../../text/plain.ts";
import { BASE_MOUNTS, bubblewrapProgram, NAMESPACES } from "./bubblewrap.ts";
import { seatbelt } from "./seatbelt.ts";

const PROBE_MS = 20_000;
const INSTEAD = 'use mode "worktree", which has no shell';

let isAvailable = false;

/** Why an empty command fails behind these words, if it does. */
function failureOf([program = "", ...args]: string[]): string | undefined {
  const { error, status, stderr } = spawnSync(program, [...args, "/bin/sh", "-c", ":"], {
    encoding: "utf8",
    // A signal during its set-up can leave bubblewrap stuck, and this call blocks Pi.
    timeout: PROBE_MS,
    killSignal: "SIGKILL",
  });
  return status === 0 ? undefined : oneLine(error?.message ?? stderr, 300);
}

/** What lets bubblewrap start on this machine. `read` gives a system file's text, or undefined if there is none. */
export function namespaceAdvice(program: string, read = (path: string) => textIfReadable(path)?.trim()): string {
  // A container comes first: it shows its host's kernel settings, and cannot change them.
  if (read("/.dockerenv") !== undefined || read("/run/.containerenv") !== undefined) {
    const engine = read("/.dockerenv") === undefined ? "podman" : "docker";
    const unmask = engine === "docker" ? "systempaths=unconfined" : "unmask=ALL";
    const command = `${engine} run --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt ${unmask} IMAGE`;
    return `This container forbids namespaces. Start it with:\n  ${command}`;
  }
  if (read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") === "1") {
    const profile = `abi <abi/4.0>, profile belay-bwrap ${JSON.stringify(program)} flags=(unconfined) { userns, }`;
    const file = "/etc/apparmor.d/belay-bwrap";
    const command = `echo ${shellWord(profile)} | sudo tee ${file} && sudo apparmor_parser -r ${file}`;
    return `AppArmor forbids it user namespaces. Allow them with:\n  ${command}`;
  }
  const switches = { "kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000 };
  for (const [name, value] of Object.entries(switches))
    if (read(`/proc/sys/${name.replace(".", "/")}`) === "0")
      return `User namespaces are off. Turn them on with:\n  sudo sysctl -w ${name}=${value}`;
  return "Allow it user namespaces.";
}

const refusal = (cause: string, fix: string): Refusal => new Refusal(`The sandbox ${cause}. ${fix}, or ${INSTEAD}.`);

function checkBubblewrap(): void {
  const program = bubblewrapProgram();
  if (!program) throw refusal("needs bubblewrap", 'Install it with "sudo apt-get install bubblewrap"');
  const failure = failureOf([program, ...BASE_MOUNTS, ...NAMESPACES]);
  if (failure === undefined) return;
  const advice = namespaceAdvice(realTarget(program));
  throw new Refusal(`The sandbox cannot start bubblewrap (${failure}). ${advice}\nOr ${INSTEAD}.`);
}

function checkSeatbelt(): void {
  const empty = { settings: DEFAULT_SANDBOX, agentDir: "", temp: tmpdir(), writable: [], readable: [], hidden: [] };
  let prefix: string[];
  try {
    prefix = seatbelt({ ...empty, setEnv: {} }, {});
  } catch (error) {
    throw refusal(`cannot load its profile (${oneLine(messageOf(error), 300)})`, "Install pi-belay again");
  }
  const failure = failureOf(prefix);
  if (failure !== undefined)
    throw refusal(`cannot start Seatbelt (${failure})`, "macOS allows no sandbox inside another: start Pi outside any");
}

/** Refuses where the OS cannot confine a shell. */
export function checkSandbox(): void {
  if (isAvailable) return;
  if (process.platform === "linux") checkBubblewrap();
  else if (process.platform === "darwin") checkSeatbelt();
  else throw refusal("needs Linux or macOS", "Run Pi there");
  isAvailable = true;
}
