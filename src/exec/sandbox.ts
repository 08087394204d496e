// The OS confines a sandboxed shell: bubblewrap on Linux, Seatbelt on macOS.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { Refusal } from "../contract/refusal.ts";
import type { SandboxSettings } from "../settings/sandbox.ts";
import { credentialPaths } from "../store/credentials.ts";
import { isInside, realTarget } from "../store/paths.ts";
import { codeOf } from "../text/plain.ts";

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
}

/** A command as the sandbox starts it. */
export interface Confined {
  argv: string[];
  env: NodeJS.ProcessEnv;
  /** Called once the command has ended. */
  end(): Promise<void>;
}

/** Only these are inherited: a list of what is secret could never be whole. */
const USUAL_ENV =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_\w+|CI|NO_COLOR|BELAY_(DEPTH|RUN)|JAVA_HOME|GOPATH|GOROOT|GOMODCACHE|CARGO_HOME|RUSTUP_HOME|PYENV_ROOT|VIRTUAL_ENV|VOLTA_HOME|NVM_DIR|ASDF_DATA_DIR|SDKROOT)$/;
const NETWORK_ENV = /^((https?|no|all)_proxy|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS)$/i;

const NAMESPACES = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];
const BASE_MOUNTS = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];
const PROBE_MS = 20_000;
const SEATBELT = "/usr/bin/sandbox-exec";

const NETWORK_SERVICES = [
  "trustd.agent",
  "ocspd",
  "networkd",
  "SystemConfiguration.DNSConfiguration",
  "SystemConfiguration.configd",
];

let isAvailable = false;

export function checkSandbox(): void {
  if (isAvailable || (process.platform === "darwin" && existsSync(SEATBELT))) return;
  const instead = 'or use mode "worktree", which has no shell';
  if (process.platform !== "linux") throw new Refusal(`Mode "sandbox" needs Linux or macOS. Run Pi there, ${instead}.`);
  const { error, status, stderr } = spawnSync("bwrap", [...BASE_MOUNTS, ...NAMESPACES, "/bin/sh", "-c", ":"], {
    encoding: "utf8",
    // A signal during its set-up can leave bubblewrap stuck, and this call blocks Pi.
    timeout: PROBE_MS,
    killSignal: "SIGKILL",
  });
  if (codeOf(error) === "ENOENT")
    throw new Refusal(
      `Mode "sandbox" needs bubblewrap. Install it with "sudo apt-get install bubblewrap", ${instead}.`,
    );
  if (status !== 0)
    throw new Refusal(
      `Mode "sandbox" cannot start bubblewrap (${error?.message ?? stderr.trim()}). Allow it user namespaces, ${instead}.`,
    );
  isAvailable = true;
}

const real = (paths: readonly string[]): string[] => [
  ...new Set(paths.filter((path) => isAbsolute(path) && existsSync(path)).map(realTarget)),
];

const secretsOf = ({ agentDir, hidden }: Sandbox): string[] => real([...credentialPaths(agentDir), ...hidden]);

/** A read-only mount does not keep a program from connecting to a socket, and a daemon's would be a way out. */
function listeningSockets(): string[] {
  const lines = existsSync("/proc/net/unix") ? readFileSync("/proc/net/unix", "utf8").split("\n") : [];
  return real(lines.flatMap((line) => / \d+ (\/.*)$/.exec(line)?.[1] ?? []));
}

/** Folders of programs, with the packages that npm's links in them lead to. */
function programFolders(path = ""): string[] {
  return path.split(delimiter).map((folder) => (basename(folder) === ".bin" ? dirname(folder) : folder));
}

function bubblewrap(sandbox: Sandbox, cwd: string, env: NodeJS.ProcessEnv): string[] {
  const mounts = new Map<string, string[]>();
  const hidden = new Set<string>();
  const hide = (path: string, mount: string[]): void => {
    mounts.set(path, mount);
    hidden.add(path);
  };
  const innermost = (path: string): string | undefined =>
    [...mounts.keys()].filter((mount) => isInside(mount, path)).sort((a, b) => b.length - a.length)[0];
  const isVisible = (path: string): boolean => !hidden.has(innermost(path) ?? "");

  for (const folder of real(["/run", "/var/tmp", tmpdir()])) hide(folder, ["--tmpfs", folder]);
  hide("/tmp", ["--bind", sandbox.temp, "/tmp"]);
  const secrets = secretsOf(sandbox);
  const system = ["/run/current-system", ...(sandbox.settings.network ? ["/etc/resolv.conf"] : [])];
  const shown = real([...sandbox.readable, ...programFolders(env.PATH), ...system]).filter(
    (path) => !hidden.has(path) && !secrets.includes(path),
  );
  // Outermost first, so that each path is judged by what already covers it.
  for (const path of [...shown, ...sandbox.writable, ...secrets].sort((a, b) => a.length - b.length)) {
    if (sandbox.writable.includes(path) && !secrets.includes(path)) {
      mounts.set(path, ["--bind", path, path]);
    } else if (!secrets.includes(path)) {
      if (!isVisible(path)) mounts.set(path, ["--ro-bind", path, path]);
    } else if (isVisible(path)) {
      hide(path, statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path]);
    }
  }
  // The way to a mount must not lie in the private /tmp, where it could be written to or replaced.
  for (const path of [...mounts.keys()]) {
    const top = /^\/tmp\/[^/]+/.exec(path)?.[0];
    if (top && !mounts.has(top)) hide(top, ["--tmpfs", top]);
  }
  for (const socket of listeningSockets())
    if (isVisible(socket) && !isInside("/dev", socket)) hide(socket, ["--ro-bind", "/dev/null", socket]);

  const ordered = [...mounts].sort(([a], [b]) => a.length - b.length).map(([, mount]) => mount);
  // A write to a folder that only hides another must fail, not vanish.
  const sealed = ordered.flatMap(([kind, path = ""]) => (kind === "--tmpfs" ? ["--remount-ro", path] : []));
  return [
    "bwrap",
    ...BASE_MOUNTS,
    ...ordered.flat(),
    ...sealed,
    ...NAMESPACES,
    ...(sandbox.settings.network ? ["--share-net"] : []),
    "--chdir",
    cwd,
    "--",
  ];
}

function seatbelt(sandbox: Sandbox): string[] {
  const under = (paths: readonly string[]): string =>
    paths.map((path) => `(subpath ${JSON.stringify(path)})`).join(" ");
  const secrets = secretsOf(sandbox);
  const shown = real(sandbox.readable).filter((path) => !secrets.some((secret) => isInside(path, secret)));
  // The last rule that matches decides.
  const profile = [
    "(version 1) (deny default) (allow process-exec process-fork sysctl-read file-read* ipc-posix-shm ipc-posix-sem)",
    "(allow signal process-info* (target same-sandbox))",
    '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger"))',
    `(deny file-read-data ${under(secrets)})`,
    `(allow file-read-data ${under([...shown, ...sandbox.writable, sandbox.temp])})`,
    `(allow file-write* ${under([...sandbox.writable, sandbox.temp, "/dev/fd"])} (literal "/dev/null"))`,
    sandbox.settings.network
      ? '(allow network* (remote ip) (local ip)) (allow network-outbound (literal "/private/var/run/mDNSResponder"))'
      : "",
    // The system's own checks of names and certificates.
    sandbox.settings.network
      ? `(allow mach-lookup ${NETWORK_SERVICES.map((name) => `(global-name "com.apple.${name}")`).join(" ")})`
      : "",
  ];
  return [SEATBELT, "-p", profile.join("\n")];
}

/** The command line and environment that run `argv` confined. */
export async function confine(
  sandbox: Sandbox,
  argv: readonly string[],
  cwd: string,
  inherited: NodeJS.ProcessEnv,
): Promise<Confined> {
  const passes = (name: string): boolean =>
    USUAL_ENV.test(name) || sandbox.settings.env.includes(name) || (sandbox.settings.network && NETWORK_ENV.test(name));
  const temp = process.platform === "darwin" ? sandbox.temp : "/tmp";
  const env: NodeJS.ProcessEnv = {
    ...Object.fromEntries(Object.entries(inherited).filter(([name]) => passes(name))),
    // The home folder cannot be written.
    ...{ TMPDIR: temp, XDG_CACHE_HOME: join(temp, ".cache"), npm_config_cache: join(temp, ".npm") },
    ...sandbox.setEnv,
  };
  return {
    argv: [...(process.platform === "darwin" ? seatbelt(sandbox) : bubblewrap(sandbox, cwd, env)), ...argv],
    env,
    end: async () => {},
  };
}
