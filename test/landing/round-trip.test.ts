import {
  chmodSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import * as fc from "fast-check";
import { expect } from "vitest";
import { statOf } from "../../src/git/entry.ts";
import { onDisk, parentsOf, toRaw } from "../../src/git/paths.ts";
import { Store } from "../../src/store/store.ts";
import { actOn, heldWork } from "../support/held-work.ts";
import { listing } from "../support/listing.ts";
import { test } from "../support/world.ts";

const ODD = ["-n", "two words ", "line\nbreak", 'q"\\', ":(top)*", "日本"].map(toRaw);
// Only Linux takes a name that is not UTF-8.
if (process.platform === "linux") ODD.push("\xff\xfe");

// Few plain names, so that files and folders often take each other's place.
const name = fc.oneof({ weight: 3, arbitrary: fc.constantFrom("a", "b") }, fc.constantFrom(...ODD));
const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
const content = fc.oneof(
  fc.constantFrom("", "one\r\ntwo\r\n", "$Id$\nno end", "\0\xff"),
  fc.string({ unit: "binary", maxLength: 40 }),
);
const bits = fc.constantFrom(0o644, 0o755, 0o600, 0o700, 0o664, 0o640);
const file = fc.record({ path, content, bits, folderBits: fc.constantFrom(0o755, 0o700, 0o775) });
const link = fc.record({ path, target: fc.constantFrom("a", "../b", "nowhere", ".") });
const nth = fc.nat(20);
const edit = fc.oneof(
  file,
  link,
  fc.record({ nth, content }),
  fc.record({ nth, flip: fc.constant(true) }),
  fc.record({ nth, path }),
  fc.record({ nth }),
);

const filesOf = (root: string) =>
  Object.keys(listing(root))
    .filter((path) => !path.endsWith("/"))
    .sort();

/** Makes a file or link, or changes, renames or deletes the nth file. Whatever is in the way goes. */
function perform(root: string, { nth, path, content, bits, folderBits, target, flip }: Record<string, never>) {
  const at = (inner: string) => onDisk(root, inner);
  const clear = () => {
    for (const folder of parentsOf(path)) {
      if (statOf(at(folder))?.isDirectory()) continue;
      if (statOf(at(folder))) unlinkSync(at(folder));
      mkdirSync(at(folder));
      chmodSync(at(folder), folderBits ?? 0o755);
    }
    for (const inner of filesOf(root)) if (`${inner}/`.startsWith(`${path}/`)) unlinkSync(at(inner));
    dropEmpty(`${path}/`);
    return at(path);
  };
  const dropEmpty = (under = "") => {
    for (const inner of Object.keys(listing(root)).sort().reverse())
      if (inner.endsWith("/") && inner.startsWith(under) && !readdirSync(at(inner)).length) rmdirSync(at(inner));
  };
  const files = filesOf(root);
  const chosen = at(files[nth % files.length] ?? "none");
  const stats = statOf(chosen);
  if (target) symlinkSync(target, clear());
  else if (bits) {
    writeFileSync(clear(), content, "latin1");
    chmodSync(at(path), bits);
  } else if (!stats) return;
  else if (path) {
    renameSync(chosen, at("moving"));
    renameSync(at("moving"), clear());
  } else if (stats.isFile() && flip) chmodSync(chosen, stats.mode ^ 0o100);
  else if (stats.isFile() && content !== undefined) writeFileSync(chosen, content, "latin1");
  else unlinkSync(chosen);
  dropEmpty();
}

/** A workspace carries of each mode only what git does: whether the file is executable. */
const asGitSees = (root: string) =>
  Object.entries(listing(root))
    .map(([path, about]) => [path, about.replace(/^\d+/, (bits) => (Number.parseInt(bits, 8) & 0o100 ? "x" : "-"))])
    .sort();

function withoutCtimeOfObjects(repo) {
  const files = Object.entries(listing(repo.path(".git"))).filter(([path]) => /^objects\/.*[^/]$/.test(path));
  const about = (path: string) => statSync(repo.path(".git", path));
  return Object.fromEntries(
    files.map(([path, content]) => [path, `${about(path).ino} ${about(path).mtimeMs} ${content}`]),
  );
}

test("apply gives the workspace's tree, undo restores every byte and mode, and .git never changes", {
  timeout: 300_000,
}, async ({ world }) => {
  let count = 0;
  let landed = 0;
  const entries = fc.array(fc.oneof({ weight: 4, arbitrary: file }, link), { maxLength: 6 });
  const roundTrip = async (committed, dirty, edits) => {
    const repo = world.folder(`project-${++count}`);
    const store = new Store(world.agent.root);
    repo.git("init", "--quiet");
    for (const entry of committed) perform(repo.root, entry);
    repo.commit();
    for (const entry of dirty) perform(repo.root, entry);
    // A view's hard link to an object changes that file's count of links, and so its `ctime`.
    const gitData = () => ({ ...listing(repo.path(".git"), { times: true }), ...withoutCtimeOfObjects(repo) });
    const [old, git] = [listing(repo.root), gitData()];

    const { id, workspace } = await heldWork(store, repo.root, (root) => {
      expect(asGitSees(root)).toEqual(asGitSees(repo.root));
      for (const entry of edits) perform(root, entry);
    });
    const wanted = asGitSees(workspace.root);
    if (store.read(id).changes.state !== "none") {
      landed++;
      expect(await actOn(store, id, "apply")).toMatchObject({ ok: true, message: "The changes are applied." });
      expect(asGitSees(repo.root)).toEqual(wanted);
      expect(await actOn(store, id, "undo")).toMatchObject({ ok: true, message: "The changes are undone." });
    } else expect(asGitSees(repo.root)).toEqual(wanted);
    expect(listing(repo.root)).toEqual(old);
    expect(gitData()).toEqual(git);
  };
  const made = (path: string, bits = 0o644, folderBits = 0o755) => ({ path, content: path, bits, folderBits });
  await fc.assert(fc.asyncProperty(entries, entries, fc.array(edit, { minLength: 1, maxLength: 8 }), roundTrip), {
    seed: 7,
    numRuns: 25,
    endOnFailure: true,
    examples: [
      [[made("a/b/a")], [], [made("a/b")]],
      [[made("a/a", 0o664, 0o775)], [], [{ nth: 0 }]],
    ],
  });
  expect(landed).toBeGreaterThan(15);
});
