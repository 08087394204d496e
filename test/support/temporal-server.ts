import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const hasTemporal = !spawnSync("temporal", ["--version"]).error;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Temporal's development server on loopback. Its data is in `folder`, and outlasts a restart. */
export class TemporalServer {
  readonly #folder: string;
  #port = 0;
  #process?: ChildProcess;

  constructor(folder: string) {
    this.#folder = folder;
  }

  get address() {
    return `127.0.0.1:${this.#port}`;
  }

  /** Runs Temporal's CLI against this server. */
  async cli(...args: string[]) {
    const env = { PATH: process.env.PATH, HOME: this.#folder };
    const cli = spawn("temporal", [...args, "--address", this.address], { env, stdio: ["ignore", "pipe", "ignore"] });
    const [output, [code]] = await Promise.all([cli.stdout.toArray(), once(cli, "exit")]);
    return { code, stdout: Buffer.concat(output).toString() };
  }

  async start() {
    this.#port ||= await freePort();
    const options = ["--headless", "--ip", "127.0.0.1", "--port", `${this.#port}`];
    const server = spawn("temporal", ["server", "start-dev", ...options, "--db-filename", join(this.#folder, "db")], {
      env: { PATH: process.env.PATH, HOME: this.#folder },
      stdio: "ignore",
    });
    this.#process = server;
    while ((await this.cli("workflow", "count")).code) {
      if (server.exitCode !== null) throw new Error(`Temporal's server ended with code ${server.exitCode}.`);
      await sleep(200);
    }
  }

  async kill() {
    const server = this.#process;
    if (server?.kill("SIGKILL")) await once(server, "exit");
  }
}
