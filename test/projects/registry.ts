import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Folder } from "../support/folder.ts";
import type { Files } from "./ecosystem.ts";

/** A folder served on loopback, with a page of links for each subfolder. Every package manager here can read one. */
export class Registry {
  readonly folder: Folder;
  /** The paths that have been served. */
  readonly served: string[] = [];
  readonly #scratch: string;
  readonly #server = createServer(({ url }, response) => {
    const path = decodeURIComponent(new URL(url, this.url).pathname);
    const file = this.folder.path(path);
    const stats = path.includes("..") ? undefined : statSync(file, { throwIfNoEntry: false });
    if (!stats) return response.writeHead(404).end();
    this.served.push(path);
    if (stats.isFile()) return response.end(readFileSync(file));
    const links = readdirSync(file).map((name) => `<a href="${name}">${name}</a>`);
    response.writeHead(200, { "content-type": "text/html" }).end(`<!DOCTYPE html>\n${links.join("\n")}`);
  });

  private constructor(parentFolder: string) {
    this.#scratch = mkdtempSync(join(parentFolder, "registry-"));
    this.folder = new Folder(join(this.#scratch, "served"), process.env);
  }

  static async start(parentFolder: string) {
    const registry = new Registry(parentFolder);
    await once(registry.#server.listen(0, "127.0.0.1"), "listening");
    return registry;
  }

  get host() {
    return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  get url() {
    return `http://${this.host}`;
  }

  /** Runs a command in a new folder that holds these files. */
  async build(files: Files, command: string) {
    const folder = new Folder(mkdtempSync(join(this.#scratch, "build-")), process.env);
    for (const [path, content] of Object.entries(files)) folder.write(path, content);
    await promisify(execFile)("sh", ["-c", command], { cwd: folder.root });
    return folder;
  }

  /** Serves an archive of these files, and returns its bytes. */
  async archive(path: string, format: "zip" | "tar.gz", files: Files) {
    const target = this.folder.path(path);
    mkdirSync(dirname(target), { recursive: true });
    await this.build(files, format === "zip" ? `zip -qrD - * > '${target}'` : `tar -czf '${target}' *`);
    return readFileSync(target);
  }

  async close() {
    this.#server.close();
    this.#server.closeAllConnections();
    await once(this.#server, "close");
  }
}
