// Serves one command's connections to the listed hosts. This file is loaded only when the network is a list.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, connect, createServer, type ListenOptions, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { Server as ProxyServer, RequestError } from "proxy-chain";
import { hostOf, loopbackPorts, upstreamProxy } from "../../rules/rights/hosts.ts";
import type { Gateway, HostGate } from "./types.ts";

/** Above the ports that Linux hands out, and unlikely to be one that a project's tests choose. */
const PRIVATE_PROXY_PORT = 61080;

class HostFilter extends ProxyServer {
  constructor(gate: HostGate, ended: AbortSignal) {
    super({
      authRealm: "Belay",
      prepareRequestFunction: async ({ hostname, port, isHttp }) => {
        const host = hostOf(hostname, port);
        if (!host) throw new RequestError("That is not the name of a host.\n", 400);
        if (!(await gate.admits(host, ended)) || ended.aborted)
          throw new RequestError(`Belay's sandbox refused ${host}: it is not in the user's "sandbox.network".\n`, 403);
        return { upstreamProxyUrl: upstreamProxy(process.env, isHttp || port === 80 ? "http" : "https", host) };
      },
    });
  }

  /** The library drops a connection that has no remote address, and none on a Unix socket has one. */
  override onConnection(socket: Socket): void {
    this.registerConnection(socket);
    socket.on("error", () => {});
    // It also hangs up without a word when a listed host is down, and Node's `fetch` then tries again for ever.
    const destroy = socket.destroy.bind(socket);
    socket.destroy = (error) => {
      if (socket.writable && !socket.bytesWritten)
        socket.write("HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\n\r\n");
      return destroy(error);
    };
  }
}

/** Passes bytes to a port of the user's loopback, whatever their protocol. */
function forwarder(port: number, open: Set<Socket>): Server {
  return createServer({ allowHalfOpen: true }, (inner) => {
    const outer = connect({ host: "localhost", port, allowHalfOpen: true });
    for (const socket of [inner, outer]) open.add(socket.on("close", () => open.delete(socket)));
    inner.on("error", () => outer.destroy()).pipe(outer);
    outer.on("error", () => inner.destroy()).pipe(inner);
  });
}

/** With `hasPrivateLoopback` it listens on Unix sockets, for the relay. Otherwise it takes a port of the loopback. */
export async function openGateway(gate: HostGate, hasPrivateLoopback: boolean): Promise<Gateway> {
  const ports = loopbackPorts(gate.rules());
  const ended = new AbortController();
  const proxy = new HostFilter(gate, ended.signal);
  const servers: Server[] = [];
  const forwarded = new Set<Socket>();
  // Not TMPDIR, since a socket's path must be short. No sandbox sees the machine's /tmp.
  const sockets = hasPrivateLoopback ? mkdtempSync("/tmp/belay-net-") : undefined;
  const listen = async (server: Server, address: ListenOptions): Promise<void> => {
    servers.push(server);
    await once(server.listen(address).unref(), "listening");
  };
  const close = async (): Promise<void> => {
    ended.abort();
    for (const server of servers) server.close();
    proxy.closeConnections();
    for (const socket of forwarded) socket.destroy();
    if (sockets) rmSync(sockets, { recursive: true, force: true });
  };
  try {
    if (!sockets) {
      await listen(proxy.server, { host: "127.0.0.1", port: 0 });
      return { proxyPort: (proxy.server.address() as AddressInfo).port, loopbackPorts: ports, close };
    }
    let proxyPort = PRIVATE_PROXY_PORT;
    while (ports.includes(proxyPort)) proxyPort++;
    await listen(proxy.server, { path: join(sockets, String(proxyPort)) });
    for (const port of ports) await listen(forwarder(port, forwarded), { path: join(sockets, String(port)) });
    return { proxyPort, loopbackPorts: ports, sockets, close };
  } catch (error) {
    await close();
    throw error;
  }
}
