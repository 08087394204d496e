// The sandbox on Linux: the whole disk read-only, with mounts that hide some folders and open others.
import { existsSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { isInside } from "../../base/paths.ts";
import { hiddenPaths, neededPaths, realPaths } from "./paths.ts";
import { relayPrefix, SOCKETS } from "./relay.ts";
import type { Gateway, Sandbox } from "./types.ts";

export const NAMESPACES = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];
export const BASE_MOUNTS = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];

let program: string | undefined;

/** By its whole path, from Pi's own PATH. A command's PATH may lead into the view, where a child can put any program. */
export function bubblewrapProgram(): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  program ??= folders.map((folder) => join(folder, "bwrap")).find(existsSync);
  return program;
}

/** A read-only mount does not keep a program from connecting to a socket, and a daemon's would be a way out. */
function listeningSockets(): string[] {
  const lines = existsSync("/proc/net/unix") ? readFileSync("/proc/net/unix", "utf8").split("\n") : [];
  return realPaths(lines.flatMap((line) => / \d+ (\/.*)$/.exec(line)?.[1] ?? []));
}

/** The words that go before a command. */
export function bubblewrap(sandbox: Sandbox, cwd: string, env: NodeJS.ProcessEnv, gateway?: Gateway): string[] {
  const sharesNetwork = sandbox.settings.network === true;
  const mounts = new Map<string, string[]>();
  const hidden = new Set<string>();
  const hide = (path: string, mount: string[]): void => {
    mounts.set(path, mount);
    hidden.add(path);
  };
  const innermost = (path: string): string | undefined =>
    [...mounts.keys()].filter((mount) => isInside(mount, path)).sort((a, b) => b.length - a.length)[0];
  const isVisible = (path: string): boolean => !hidden.has(innermost(path) ?? "");

  for (const folder of realPaths(["/run", "/var/tmp", tmpdir()])) hide(folder, ["--tmpfs", folder]);
  hide("/tmp", ["--bind", sandbox.temp, "/tmp"]);
  const secrets = hiddenPaths(sandbox);
  const system = [
    "/run/current-system",
    ...(sharesNetwork ? ["/etc/resolv.conf"] : []),
    ...(gateway ? [process.execPath] : []),
  ];
  const shown = [...neededPaths(sandbox, env), ...realPaths(system)].filter(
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
  // No one listens at a socket's place in a view, where hiding it would leave a file behind.
  const isElsewhere = (socket: string): boolean => !["/dev", ...sandbox.writable].some((top) => isInside(top, socket));
  for (const socket of listeningSockets())
    if (isVisible(socket) && isElsewhere(socket)) hide(socket, ["--ro-bind", "/dev/null", socket]);

  const ordered = [...mounts].sort(([a], [b]) => a.length - b.length).map(([, mount]) => mount);
  // A write to a folder that only hides another must fail, not vanish.
  const sealed = ordered.flatMap(([kind, path = ""]) => (kind === "--tmpfs" ? ["--remount-ro", path] : []));
  return [
    bubblewrapProgram() ?? "/usr/bin/bwrap",
    ...BASE_MOUNTS,
    ...ordered.flat(),
    ...(gateway?.sockets ? ["--ro-bind", gateway.sockets, SOCKETS] : []),
    ...sealed,
    ...NAMESPACES,
    ...(sharesNetwork ? ["--share-net"] : []),
    "--chdir",
    cwd,
    "--",
    ...(gateway ? relayPrefix(gateway) : []),
  ];
}
