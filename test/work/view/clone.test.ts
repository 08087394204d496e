import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { clone } from "../../../src/work/view/copy/clone.ts";
import { PathSet } from "../../../src/work/view/folders.ts";
import { listing } from "../../support/listing.ts";

function trees() {
  const top = mkdtempSync(join(tmpdir(), "belay-clone-"));
  onTestFinished(() => rmSync(top, { recursive: true, force: true }));
  const [from, root] = ["from", "root"].map((name) => join(top, name));
  for (const tree of [from, root]) mkdirSync(join(tree, "deps"), { recursive: true });
  const none = new PathSet([]);
  const job = {
    root,
    sources: new Map([["deps", from]]),
    hidden: none,
    own: none,
    rewrite: from,
    stateFile: join(top, "state"),
  };
  return { top, from, root, job };
}

const CHANGES = {
  write: (path, other) => writeFileSync(path, other.slice(-1)),
  remove: (path) => rmSync(path, { recursive: true }),
  link: (path) => symlinkSync("a", path),
  chmod: (path) => statSync(path).isFile() && chmodSync(path, 0o700),
  rename: (path, other) => renameSync(path, other),
};

test("whatever has happened on either side, the copy ends up equal to the original", async () => {
  const path = fc.array(fc.constantFrom("a", "b", "é"), { minLength: 1, maxLength: 2 });
  const change = fc.tuple(fc.boolean(), fc.constantFrom(...Object.keys(CHANGES), "write"), path, path);
  const rounds = fc.array(fc.array(change, { maxLength: 8 }), { minLength: 2, maxLength: 4 });
  const property = fc.asyncProperty(rounds, async (all) => {
    const { from, root, job } = trees();
    for (const changes of all) {
      for (const [inCopy, kind, ...paths] of changes) {
        const [one, other] = paths.map((names) => join(inCopy ? root : from, "deps", ...names));
        try {
          mkdirSync(dirname(one), { recursive: true });
          CHANGES[kind](one, other);
        } catch {
          // Not every change fits the tree as it is.
        }
      }
      await clone(job);
      expect(listing(root)).toEqual(listing(from));
    }
  });
  await fc.assert(property, { seed: 12, numRuns: 60 });
});

test("text and links name the copy, also after it has moved, and binary files are left as they are", async () => {
  const { top, from, root, job } = trees();
  writeFileSync(join(from, "deps/text"), `${"x".repeat(9000)} ${from}/src ${from}-other`);
  writeFileSync(join(from, "deps/binary"), `\0${from}`);
  symlinkSync(join(from, "src"), join(from, "deps/inside"));
  symlinkSync("../../beside", join(from, "deps/outside"));
  await clone(job);
  const moved = join(top, "moved");
  renameSync(root, moved);

  await clone({ ...job, root: moved });

  expect(listing(moved)["deps/text"].slice(9005)).toBe(`${moved}/src ${from}-other`);
  expect(listing(moved)["deps/binary"]).toContain(`\0${from}`);
  expect(["inside", "outside"].map((name) => readlinkSync(join(moved, "deps", name)))).toEqual([
    join(moved, "src"),
    join(top, "beside"),
  ]);
});

test("a long copy says how far it is, and can be ended and taken up again", async () => {
  const { from, root, job } = trees();
  for (let nth = 0; nth < 20; nth++) writeFileSync(join(from, "deps", String(nth)), "x");
  let now = Date.now();
  const clock = vi.spyOn(Date, "now").mockImplementation(() => (now += 100));
  onTestFinished(() => clock.mockRestore());
  const ending = new AbortController();
  const said = [];
  const progress = (text) => said.push(text) > 2 && ending.abort(new Error("ended"));

  await expect(clone({ ...job, progress, signal: ending.signal })).rejects.toThrow("ended");
  expect([said[1], said.at(-1)]).toEqual([expect.stringMatching(/^Copying deps .*: \d+ of 20 files$/), undefined]);
  expect(Object.keys(listing(root)).length).toBeLessThan(20);

  await clone(job);
  expect(listing(root)).toEqual(listing(from));
});
