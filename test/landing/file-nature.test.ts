import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, renameSync, statSync } from "node:fs";
import { expect } from "vitest";
import { entryOf, REGULAR } from "../../src/git/entry.ts";
import { Store } from "../../src/store/store.ts";
import { Project } from "../../src/work/project.ts";
import { actOn, heldWork } from "../support/held-work.ts";
import { listing } from "../support/listing.ts";
import { canMount, tmpfs, withMount } from "../support/mount.ts";
import { onEachStep } from "../support/steps.js";
import { test, type World } from "../support/world.ts";

async function held(world: World, script: string) {
  const store = new Store(world.agent.root);
  const { id } = await heldWork(store, world.repo.root, (cwd) => execFileSync("sh", ["-ec", script], { cwd }));
  return { id, store, act: (action: string) => actOn(store, id, action) };
}

test("a private file that a child moves or copies lands private, and its public twin stays public", async ({
  world,
  repo,
}) => {
  chmodSync(repo.write("key", "secret"), 0o600);
  repo.write("twin", "secret");
  const { act } = await held(world, "cp key copied; mv key moved; echo more >> moved; mv twin public");
  const bits = (...files: string[]) => files.map((file) => statSync(repo.path(file)).mode & 0o777);
  await act("apply");
  expect(bits("copied", "moved", "public")).toEqual([0o600, 0o600, 0o644]);
  await act("undo");
  expect(bits("key", "twin")).toEqual([0o600, 0o644]);
});

for (const kind of ["another file system", "a bind mount"]) {
  test.skipIf(!canMount)(`changes in ${kind} land and are undone, whole or not at all`, async ({ world, repo }) => {
    const source = kind === "a bind mount" ? ["--bind", world.folder("bound").root] : tmpfs("4m");
    await withMount(repo.path("data"), source, async () => {
      repo.commit({ "data/edited": "old", "data/deep/gone": "old" });
      const old = listing(repo.root);
      const work = "echo new | tee README.md data/edited; rm -r data/deep; mkdir data/made; echo new > data/made/file";
      const { id, store, act } = await held(world, work);
      expect(await act("apply")).toMatchObject({ ok: true });
      const landed = listing(repo.root);
      expect(Object.keys(landed)).toEqual(["README.md", "data/", "data/edited", "data/made/", "data/made/file"]);

      // From its last move on, every step fails, as if the process had died there.
      let hasDied = false;
      const stop = onEachStep((_, call, [, target]) => {
        hasDied ||= call === "link" && String(target).endsWith("data/edited");
        if (hasDied) throw new Error("Died.");
      }, repo.root);
      await act("undo").finally(stop);
      expect(listing(repo.root)).not.toEqual(landed);
      await new Project(store, repo.root).exclusively(async () => {});
      expect([listing(repo.root), store.read(id).changes.state]).toEqual([landed, "applied"]);

      expect(await act("undo")).toMatchObject({ ok: true });
      expect(listing(repo.root)).toEqual(old);
    });
  });
}

test("a write does not make the project's folder again", async ({ world, repo }) => {
  const { id, store } = await held(world, "echo new > file");
  const { writer } = new Project(store, repo.root);
  renameSync(repo.root, `${repo.root}-moved`);
  const edits = [{ path: "file", after: entryOf(REGULAR, Buffer.from("new\n")) }];
  const write = writer.write({ run: id, changes: store.read(id).changes, edits }, () => {});
  await expect(write).rejects.toThrow(`${repo.root} no longer exists`);
  expect([existsSync(repo.root), writer.isUnfinished()]).toEqual([false, false]);
});

test("a large file lands and is undone", async ({ world, repo }) => {
  const { act } = await held(world, "seq 100000 > large");
  expect([(await act("apply")).ok, repo.has("large")]).toEqual([true, true]);
  expect([(await act("undo")).ok, repo.has("large")]).toEqual([true, false]);
});

test("large files are read from a checkpoint a few megabytes at a time", async ({ world, repo }) => {
  const project = new Project(new Store(world.agent.root), repo.root);
  const blobs = [1, 2, 3, 4].map((byte) => Buffer.alloc(6 * 1024 ** 2, byte));
  await project.exclusively(() => project.repo.commit([{ message: "Blobs" }], { blobs }));
  let count = 0;
  for await (const bytes of project.repo.read(blobs.map((blob) => entryOf(REGULAR, blob).blob))) {
    expect(bytes.equals(blobs[count++])).toBe(true);
    expect(bytes.buffer.byteLength).toBeLessThan(16 * 1024 ** 2);
  }
  expect(count).toBe(4);
});
