// A state folder and its project, in a form that git can track and that any machine can open.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { PACKAGE, type World } from "../support/world.ts";

const EMPTY = "@EMPTY@";

/** The hashes are worked out here, not by Belay, so that a change to how it names a project's files fails a test. */
function placeholders(world: World): [placeholder: string, value: string][] {
  const hash = createHash("sha256").update(world.repo.root).digest("hex");
  return [
    ["@ROOT@", world.root],
    ["@PACKAGE@", realpathSync(PACKAGE)],
    ["@HASH16@", hash.slice(0, 16)],
    ["@HASH12@", hash.slice(0, 12)],
    // Under these names, git would take the folders for repositories.
    [`${sep}@GIT@`, `${sep}.git`],
    [`${sep}@HEAD@`, `${sep}HEAD`],
    // And the linters would take this for a source file.
    ["flow@MJS@", "flow.mjs"],
  ];
}

const places = (world: World) => ({
  belay: world.agent.path("belay"),
  workflows: world.agent.path("workflows"),
  repo: world.repo.root,
});

function copy(from: string, to: string, rewrite: (text: string) => string, isPacking: boolean) {
  for (const path of readdirSync(from, { recursive: true, encoding: "utf8" })) {
    // The project's own history is the one commit that every world starts with.
    if (path.split(sep)[0] === ".git") continue;
    // It is a megabyte of random text that nothing reads.
    if (isPacking && path === "reserve.json") continue;
    const [source, target] = [join(from, path), join(to, rewrite(path))];
    mkdirSync(dirname(target), { recursive: true });
    if (statSync(source).isDirectory()) {
      mkdirSync(target, { recursive: true });
      if (isPacking && !readdirSync(source).length) writeFileSync(join(target, EMPTY), "");
    } else if (!path.endsWith(EMPTY)) {
      const bytes = readFileSync(source);
      writeFileSync(target, isUtf8(bytes) && !bytes.includes(0) ? rewrite(bytes.toString()) : bytes);
    }
  }
}

export function pack(world: World, archive: string) {
  const hide = (text: string) =>
    placeholders(world)
      .reduce((all, [name, value]) => all.replaceAll(value, name), text)
      // A transcript quotes what Pi says of its own tools.
      .replace(/"description":"[^"\\]*"/g, '"description":""');
  for (const [name, place] of Object.entries(places(world))) copy(place, join(archive, name), hide, true);
}

export function unpack(archive: string, world: World) {
  const fill = (text: string) => placeholders(world).reduce((all, [name, value]) => all.replaceAll(name, value), text);
  for (const [name, place] of Object.entries(places(world))) copy(join(archive, name), place, fill, false);
}
