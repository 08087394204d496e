import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Everything under a folder, byte for byte, with its mode. Names and contents have one character a byte. */
export function listing(root: string, { times = false } = {}, inner = ""): Record<string, string> {
  const at = (path: string) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
  const found: Record<string, string> = {};
  for (const name of readdirSync(at(inner), "latin1").filter((name) => name !== ".git")) {
    const path = inner + name;
    const stats = lstatSync(at(path));
    const about = `${(stats.mode & 0o777).toString(8)}${times ? ` ${stats.ino} ${stats.ctimeMs}` : ""}`;
    if (stats.isDirectory()) Object.assign(found, { [`${path}/`]: about }, listing(root, { times }, `${path}/`));
    else if (stats.isSymbolicLink()) found[path] = `-> ${readlinkSync(at(path))}`;
    else found[path] = `${about} ${readFileSync(at(path), "latin1")}`;
  }
  return found;
}
