import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readFile, realpathSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Folder } from "../support/folder.ts";
import { PACKAGE } from "../support/world.ts";

export const SECRET = "a-key-that-must-not-ship";
const REACHES_REGISTRY =
  /^(npm_config_(.*registry|.*proxy|cafile|\/\/.*)|(https?|no)_proxy|node_extra_ca_certs|ssl_cert_.*)$/i;

const run = (cwd: string, command: string, ...args: string[]) =>
  execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

/** What npm needs to reach the developer's registry from a throwaway home. */
export const NPM_ENV: NodeJS.ProcessEnv = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => REACHES_REGISTRY.test(name))),
  ...Object.fromEntries(
    ["userconfig", "globalconfig", "cache"].map((key) => [
      `npm_config_${key}`,
      process.env[`npm_config_${key}`] ?? run(PACKAGE, "npm", "config", "get", key),
    ]),
  ),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
};

/** The working tree in each form that a user installs, made in a copy so that the checkout's build is left alone. */
export async function release() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-release-")));
  const clone = new Folder(join(root, "clone"), { PATH: process.env.PATH, HOME: root });
  for (const file of run(PACKAGE, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"))
    if (file && existsSync(join(PACKAGE, file))) cpSync(join(PACKAGE, file), clone.path(file));
  clone.git("init", "--quiet", "--initial-branch=main");
  clone.commit();
  clone.git("update-server-info");

  symlinkSync(join(PACKAGE, "node_modules"), clone.path("node_modules"));
  for (const stray of [".env", "auth.json", ".pi/agent/auth.json"]) clone.write(stray, SECRET);
  const tarball = join(root, run(clone.root, "npm", "pack", "--pack-destination", root).split("\n").at(-1));

  // Git's "dumb" protocol needs only the files.
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    readFile(clone.path(".git", pathname.replace(/^\/user\/pi-belay(\.git)?/, "")), (error, content) =>
      response.writeHead(error ? 404 : 200).end(content),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    path: clone.root,
    tarball,
    gitUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/user/pi-belay`,
    remove() {
      server.close();
      rmSync(root, { recursive: true, force: true });
    },
  };
}
