// The sandbox on macOS, with the Seatbelt profile of `@anthropic-ai/sandbox-runtime`. The library's `SandboxManager`
// holds one configuration for the whole process, while each of Belay's sandboxes has its own folders. So this calls the
// function beneath it, which keeps no state. That is not a public export: the version is pinned, and a test reads the
// profile.
import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Library from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { isInside } from "../../base/paths.ts";
import { hiddenPaths, neededPaths, realPaths } from "./paths.ts";
import type { Gateway, Sandbox } from "./types.ts";

const LIBRARY = "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
const DEVICES = ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd", "/dev/dtracehelper", "/dev/autofs_nowait"];
/** The system's own look-ups of names and checks of certificates. */
const NETWORK_SERVICES = ["ocspd", "networkd", "SystemConfiguration.DNSConfiguration", "SystemConfiguration.configd"];
const NAME_SERVER = "/private/var/run/mDNSResponder";
const LOOPBACK_RULE = '(allow network-outbound (remote ip "localhost:*"))';

/**
 * The library's own open network would include every Unix socket, and a daemon's is a way out. So the whole network is
 * its rule for the loopback, widened to every address.
 */
function withEveryAddress(commandLine: string): string {
  if (!commandLine.includes(LOOPBACK_RULE)) throw new Error(`${LIBRARY} has changed. Install pi-belay again.`);
  return commandLine.replace(LOOPBACK_RULE, '(allow network-outbound (remote ip "*:*"))');
}

/** The words that go before a command. */
export function seatbelt(sandbox: Sandbox, env: NodeJS.ProcessEnv, gateway?: Gateway): string[] {
  // Not `import()`, because the probe at launch cannot wait.
  const { wrapCommandWithSandboxMacOS }: typeof Library = createRequire(import.meta.url)(LIBRARY);
  const { network, loopback } = sandbox.settings;
  const hidden = hiddenPaths(sandbox);
  const writable = realPaths([...sandbox.writable, sandbox.temp]);
  const liesIn = (folders: string[], path: string): boolean => folders.some((folder) => isInside(folder, path));
  // The library hides again whatever is hidden inside a folder that it is told to show, with no exceptions. So it is
  // told only of the folders that need it.
  const shown = [...neededPaths(sandbox, env), ...writable].filter(
    (path) => liesIn(hidden, path) && !hidden.includes(path),
  );
  const commandLine = wrapCommandWithSandboxMacOS({
    command: 'exec /usr/bin/env "$@"',
    binShell: "/bin/sh",
    readConfig: { denyOnly: [], literalDenyOnly: hidden, literalAllowWithinDeny: shown },
    writeConfig: {
      allowOnly: DEVICES,
      literalAllowOnly: writable,
      denyWithinAllow: [],
      literalDenyWithinAllow: hidden.filter((path) => liesIn(writable, path)),
      // Despite its name this opens nothing. It drops the library's own TMPDIR, and its ban on writing `.git/config`,
      // `.vscode` and the like below Pi's working folder, where a workspace may lie.
      allowByDefault: true,
    },
    needsNetworkRestriction: true,
    allowLocalBinding: loopback || network === true,
    allowLocalPorts: gateway && [gateway.proxyPort, ...gateway.loopbackPorts],
    allowUnixSockets: network === true ? [...writable, NAME_SERVER] : writable,
    allowMachLookup: network === true ? NETWORK_SERVICES.map((name) => `com.apple.${name}`) : [],
    // Lets a program ask the system whether a certificate is trusted, as Go does.
    enableWeakerNetworkIsolation: network !== false,
    unsetEnvVars: ["JAVA_TOOL_OPTIONS"],
  });
  // Seatbelt knows the loopback only by its plain addresses, which Java does not use unless told to.
  const needsPlainLoopback = network !== true && (loopback || gateway) && "-Djava.net.preferIPv4Stack=true";
  const javaOptions = [env.JAVA_TOOL_OPTIONS, needsPlainLoopback].filter(Boolean).join(" ");
  // The command line starts with `env`, not yet confined, so it must not be found on a PATH that leads into the view.
  const start = `PATH=/usr/bin:/bin; exec ${network === true ? withEveryAddress(commandLine) : commandLine} sh "$@"`;
  const restored = javaOptions ? [`JAVA_TOOL_OPTIONS=${javaOptions}`] : ["-u", "JAVA_TOOL_OPTIONS"];
  // Apple's `git` and `clang` keep these in the user's own temp and cache folders, whatever TMPDIR says. Those stay
  // closed, since the first cache tells programs outside the sandbox which tools to run.
  const caches = [
    `xcrun_db=${join(sandbox.temp, "xcrun_db")}`,
    `CLANG_MODULE_CACHE_PATH=${join(sandbox.temp, ".cache", "clang")}`,
  ];
  return ["/bin/sh", "-c", start, "belay", ...restored, ...caches, `PATH=${env.PATH ?? "/usr/bin:/bin"}`];
}
