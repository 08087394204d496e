import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

/** A web server of the test's own. A sandbox takes 127.0.0.1 for the loopback, and 127.0.0.2 for any other host. */
export async function serve(
  address = "127.0.0.1",
  answer: RequestListener = (_request, response) => response.end("hi"),
) {
  const requests: IncomingMessage[] = [];
  const server = createServer(answer).on("request", (request) => requests.push(request));
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  await once(server.listen(0, address), "listening");
  const host = `${address}:${(server.address() as AddressInfo).port}`;
  return { server, host, url: `http://${host}`, requests, stop };
}

/** A command that prints the HTTP status of each URL, or 000 where it could not connect. */
export const statusOf = (...urls: string[]) =>
  urls
    .map((url) => `curl -s -o /dev/null -w '%{http_code} ' ${url};`)
    .join(" ")
    .concat(" true");
