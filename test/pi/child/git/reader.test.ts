import { chmodSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { COMMANDS } from "../../../../src/pi/child/git/commands.ts";
import { GitReader, type ReaderPlace } from "../../../../src/pi/child/git/reader.ts";
import { Store } from "../../../../src/store/store.ts";
import { messageOf } from "../../../../src/text/plain.ts";
import { Project } from "../../../../src/work/project.ts";
import type { Folder } from "../../../support/folder.ts";
import { listing } from "../../../support/listing.ts";
import { repositories, scratch } from "../../../support/repositories.ts";
import { sample } from "../../../support/sample.ts";

/** Answers a call with all that the model would be told, a refusal included. */
function readerOf({ root }: Folder, more: Partial<ReaderPlace> = {}) {
  const reader = new GitReader({ root, cwd: root, checkout: root, agentDir: scratch(), folder: scratch(), ...more });
  return (line: string) =>
    reader.run(line.split(" ")).then(
      ({ output, remarks }) => output + remarks.join("\n"),
      (error) => `Error: ${messageOf(error)}`,
    );
}

const bytesOf = (folder: Folder) => [folder.root, folder.path(".git")].map((root) => listing(root, { times: true }));

test("it answers as the user's git does, from a subfolder too, and leaves nothing behind", async () => {
  const checkout = repositories().busy();
  const folder = scratch();
  const git = readerOf(checkout, { cwd: checkout.path("src"), folder });
  const lines = `status -sb, diff --cached, diff old...HEAD --stat, diff old main, log -p -2, show v1:a.txt, blame -s ../a.txt,
    grep -n staged, describe, branch -a, branch --show-current, tag -n, shortlog -sn HEAD, merge-base old main, ls-files,
    rev-parse --abbrev-ref HEAD, rev-list --count HEAD, ls-tree HEAD, cat-file -p HEAD, diff old:a.txt main:a.txt`;
  for (const line of lines.split(/,\s+/))
    expect(await git(line), line).toBe(checkout.git("-C", "src", ...line.split(" ")));
  expect(await git("diff HEAD")).toBe(
    `${checkout.git("diff", "HEAD")}Untracked files are in no diff. Read them too: new.txt`,
  );
  expect(await git("diff HEAD b.txt")).not.toContain("new.txt");
  expect(await git("grep absent")).toBe("git exited with code 1.");
  expect(await git("show absent")).toMatch(/^Error: .*unknown revision/);
  expect(readdirSync(folder)).toEqual([]);
});

test("git knows each listed option, and with none of them does a setting write, run a program or show a remote", async () => {
  const { busy, home } = repositories();
  const checkout = busy();
  checkout.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", busy("inner").root, "inner");
  checkout.git("config", "--file=.gitmodules", "submodule.inner.ignore", "none");
  checkout.write(".gitattributes", "* filter=x diff=x\n");
  const signed = checkout
    .git("cat-file", "commit", "HEAD")
    .replace("\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----\n\n");
  checkout.git(
    "update-ref",
    "HEAD",
    checkout.git("hash-object", "-w", "-tcommit", home.write("signed", signed)).trim(),
  );
  const program = home.write("program", `#!/bin/sh\necho "$@" >> ${home.path("ran")}\n`);
  chmodSync(program, 0o755);
  const keys = "core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command filter.x.clean gpg.program";
  const settings = [
    ...keys.split(" ").map((key) => [key, program]),
    ["log.showSignature", "true"],
    ["format.pretty", "%G?"],
    ["trace2.normalTarget", home.path("ran")],
    ["remote.origin.url", "https://me:hush@example.invalid/x"],
  ];
  for (const scope of [["config"], ["-C", "inner", "config"], ["config", "--global"]])
    for (const setting of settings) checkout.git(...scope, ...setting);
  rmSync(home.path("ran"));
  const before = bytesOf(checkout);

  // A workspace's folder is made once, which keeps these hundreds of calls quick.
  const git = readerOf(checkout, { start: () => ({ base: "base", withHistory: true }) });
  const OPERANDS = {
    diff: " HEAD",
    blame: " a.txt",
    grep: " one",
    "merge-base": " old main",
    "rev-list": " HEAD",
    "ls-tree": " HEAD",
  };
  const VALUES = { "--diff-algorithm": "myers", "--diff-filter": "M", "--date": "iso", "--sort": "refname" };
  const lines = [...COMMANDS].flatMap(([name, { options }]) =>
    // `show` has the options of `log`.
    [...options].slice(name === "show" ? -1 : 0).map(([option, takes]) => {
      const value = takes === "needed" ? ` ${VALUES[option] ?? 1}` : "";
      return `${name} ${option}${value}${name === "cat-file" ? " HEAD" : (OPERANDS[name] ?? "")}`;
    }),
  );
  for (const line of [...sample(lines, 7), "branch new", "tag new", "grep --untracked SECRET"])
    expect
      .soft(await git(line), line)
      .not.toMatch(/hush|usage:|unknown (option|switch)|unrecognized|invalid option|not available/);
  expect(await git("diff")).toContain("+three");
  expect([home.read("ran"), bytesOf(checkout)]).toEqual([undefined, before]);
  // The settings are live ones.
  checkout.git("-c", "trace2.normalTarget=0", "status");
  expect(home.read("ran")).toMatch(/^2 /m);
});

test("it reads no ignored file, and none outside", async () => {
  const { busy, folder } = repositories();
  const checkout = busy();
  const outside = folder("outside");
  outside.write("b.txt", "hush\n");
  checkout.git("tag", "blob", "HEAD:a.txt");
  const git = readerOf(checkout);
  for (const line of ["diff HEAD:a.txt .env", "diff blob -- :(top).git/config", "diff ^blob -- :(top).env"])
    expect(await git(line), line).toMatch(/^Error: A stored file cannot be compared/);
  expect(await git("diff a.txt ../outside/b.txt")).toMatch(/^Error: .*outside the project/);
  expect(await git("diff .env a.txt")).not.toContain("hush");
  expect(await git("ls-files --others")).toBe("new.txt\n");

  checkout.git("rm", "--cached", "a.txt");
  checkout.write(".git/info/exclude", "a.txt\n");
  expect(await git("blame a.txt")).toMatch(/^Error: "a.txt" is ignored/);

  rmSync(checkout.path("src"), { recursive: true });
  symlinkSync(outside.root, checkout.path("src"));
  for (const line of ["grep hush", "blame src/b.txt"]) expect(await git(line), line).toMatch(/^Error: "src" is a link/);
  expect(await readerOf(checkout, { cwd: checkout.path("src") })("blame b.txt")).toMatch(/^Error: "src" is a link/);
  expect(await git("diff HEAD")).not.toContain("hush");
  expect(await git("grep --cached staged")).toBe("src/b.txt:staged\n");
});

test("it fetches nothing into a partial clone", async () => {
  const { busy, folder } = repositories();
  const origin = busy("origin");
  origin.commit({ "src/.gitignore": "x\n" });
  origin.git("config", "uploadpack.allowFilter", "true");
  const clone = folder("clone");
  clone.git("clone", "--quiet", "--sparse", "--filter=blob:none", `file://${origin.root}`, ".");
  const before = bytesOf(clone);
  const git = readerOf(clone);
  expect(await git("show v1:a.txt")).toMatch(/^Error: /);
  expect(await git("log --format=%s")).toBe("Commit\n".repeat(3));
  expect(bytesOf(clone)).toEqual(before);
});

test("a workspace is read against the user's history as it first was, whatever its own .git says", async () => {
  const { busy, folder } = repositories();
  const checkout = busy();
  const view = folder("view");
  view.write("a.txt", "one\ntwo\nmine\n");
  view.write(".git/config", "not a config");
  let base = "first";
  const git = readerOf(view, { checkout: checkout.root, start: () => ({ base, withHistory: true }) });
  const diff = () => git(`diff -U0 HEAD -- ${checkout.path("a.txt")}`);
  expect(await diff()).toMatch(/@\s*two\n\+mine\n$/);
  checkout.commit();
  expect(await diff()).not.toContain("-three");
  base = "second";
  expect(await diff()).toContain("-three");
});

test("on a worker it shows one commit, and nothing of the clone there", async () => {
  const checkout = repositories().busy();
  const agentDir = scratch();
  const project = new Project(new Store(agentDir), checkout.root);
  const { tree } = await project.exclusively(() => project.baseline([]));
  const [base = ""] = await project.repo.commit([{ message: "Base", tree }]);
  const git = readerOf(checkout, { agentDir, start: () => ({ base, withHistory: false }) });
  checkout.write("new.txt", "edited\n");
  expect([await git("log --all --format=%s"), await git("diff --name-only")]).toEqual(["Base\n", "new.txt\n"]);
});

test("a folder that is no repository is refused with the way out", async () => {
  expect(await readerOf(repositories().folder("plain"))("status")).toMatch(/not a git repository.*read, grep and find/);
});
