// On Linux a command has a network of its own, with nothing in it but a loopback. Only a process inside can listen
// there, so a small relay does, and passes each connection to a Unix socket that Pi serves:
//
//   command -> 127.0.0.1:PORT -> relay -> /dev/belay/PORT | Pi -> the proxy, or a listed port of the user's loopback
//
// The relay decides nothing. A command that ends it, or uses the sockets itself, gains no host.
import type { Gateway } from "./types.ts";

/** Where the sandbox shows the gateway's sockets. Its /dev is a folder of its own, so the mount leaves no trace. */
export const SOCKETS = "/dev/belay";

/** Its title keeps a command's `pkill node` from ending it. The machine may have no IPv6. */
const RELAY = `
process.title = "belay-relay";
const net = require("node:net");
const listen = (host, port) => new Promise((resolve, reject) => {
  net.createServer({ allowHalfOpen: true }, (inner) => {
    const outer = net.connect({ path: "${SOCKETS}/" + port, allowHalfOpen: true });
    inner.on("error", () => outer.destroy()).pipe(outer).on("error", () => inner.destroy()).pipe(inner);
  }).on("error", reject).listen({ host, port: Number(port) }, resolve);
});
const ports = process.env.PORTS.split(",");
Promise.all(ports.flatMap((port) => [listen("127.0.0.1", port), listen("::1", port).catch(() => {})]))
  .then(() => console.log("ready"), (error) => console.log(error.message));
`;

/** BUN_BE_BUN makes a compiled Pi run a script, as Node does. The relay ends with the sandbox. */
const START = `
{ cd / && PORTS=$3 BUN_BE_BUN=1 NODE_OPTIONS= NODE_EXTRA_CA_CERTS= NODE_USE_ENV_PROXY= "$1" -e "$2" </dev/null 2>&1 & } |
  { read -r said; [ "$said" = ready ] || { echo "Belay could not start the sandbox's network: $said" >&2; false; }; } ||
  exit 126
shift 3
exec "$@"
`;

/** The words that start the relay, wait until it listens, and then run the words that follow. */
export function relayPrefix({ proxyPort, loopbackPorts }: Gateway): string[] {
  return ["/bin/sh", "-c", START, "belay", process.execPath, RELAY, [proxyPort, ...loopbackPorts].join()];
}
