// A workspace's snapshot stores the files that it is told of while it scans. Either may finish first.

import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Snapshots } from "../../src/git/snapshot.ts";
import { Store } from "../../src/store/store.ts";
import { historyOf } from "../../src/work/isolated/history.ts";
import { Project } from "../../src/work/project.ts";
import { repositories, scratch } from "../support/repositories.ts";

const FILES = { ".gitignore": "*.log\n", named: "old", other: "old", file: "old", "folder/x": "old", removed: "old" };

async function workspace() {
  const { repository, folder } = repositories();
  const checkout = repository("checkout");
  checkout.commit(FILES);
  const project = new Project(new Store(scratch()), checkout.root);
  const { tree } = await project.exclusively(() => project.baseline([]));
  const files = folder("tree");
  const snapshots = new Snapshots(
    project.repo,
    files.root,
    join(scratch(), "index"),
    project.permissions,
    checkout.root,
  );
  await snapshots.checkOut(tree);
  return { project, tree, files, snapshots, bin: folder("bin") };
}

test.for([
  { late: "diff-files ls-files", early: "write-tree" },
  { late: "update-index", early: "diff-files ls-files" },
])("a snapshot holds every change if $late waits for $early", async ({ late, early }) => {
  const { project, files, snapshots, bin } = await workspace();
  for (const path of ["file", "folder", "removed"]) rmSync(files.path(path), { recursive: true });
  const named = ["named", "file/x", "folder", "named.log", "nested/named"];
  const unnamed = ["other", "new", "nested/new"];
  for (const path of [...named, ...unnamed, "unnamed.log"]) files.write(path, "changed");
  files.git("init", "--quiet", "nested");

  const wait = `for first in ${early}; do until [ -e '${bin.root}'/$first ]; do sleep 0.01; done; done`;
  const git = `#!/bin/sh
for word; do case $word in diff-files|ls-files|update-index|write-tree) command=$word;; esac; done
case " ${late} " in *" $command "*) ${wait};; esac
PATH='${process.env.PATH}' git "$@" && touch '${bin.root}'/$command
`;
  chmodSync(bin.write("git", git), 0o755);
  vi.stubEnv("PATH", `${bin.root}:${process.env.PATH}`);
  const { tree } = await snapshots.take({ options: [], tracked: [] }, [...named, "removed"]);

  const changed = files.git("hash-object", "named").trim();
  const stored = [...(await project.repo.files(tree))].map(([path, { blob }]) => [path, blob === changed]);
  expect(Object.fromEntries(stored)).toEqual({
    ".gitignore": false,
    ...Object.fromEntries([...named, ...unnamed].map((path) => [path, true])),
  });
});

test("a run keeps its commits when it is moved to where it is, and only then", async () => {
  const { project, tree } = await workspace();
  const { repo } = project;
  const history = historyOf(repo, "run");
  const commits = await history.add(await history.start(tree, undefined), "Remove", { files: [["named", undefined]] });
  const [result, other] = [await repo.treeOf(commits.after), await repo.treeWithout(tree, ["other"])];
  expect(await history.rebase(commits, tree, result)).toEqual(commits);
  for (const [now, merged] of [
    [other, result],
    [tree, other],
  ] as const) {
    const { before, after } = await history.rebase(commits, now, merged);
    expect([await repo.treeOf(before), await repo.treeOf(after)]).toEqual([now, merged]);
  }
});
