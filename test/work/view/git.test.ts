import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, renameSync, rmSync, statSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { Snapshots } from "../../../src/git/snapshot.ts";
import { Store } from "../../../src/store/store.ts";
import { Project } from "../../../src/work/project.ts";
import { viewGit } from "../../../src/work/view/git/git.ts";
import { freeObjects, objectSetsOf } from "../../../src/work/view/git/objects.ts";
import { Folder } from "../../support/folder.ts";
import { listing } from "../../support/listing.ts";
import { repositories, scratch } from "../../support/repositories.ts";

const hasOtherDevice = existsSync("/dev/shm") && statSync("/dev/shm").dev !== statSync(tmpdir()).dev;

/** A workspace's tree with the checkout's files, and no `.git` yet. */
async function viewOf(checkout: Folder, { state = scratch(), withHistory = true } = {}) {
  const project = new Project(new Store(state), checkout.root);
  const { tree } = await project.exclusively(() => project.baseline([]));
  const [, base = ""] = await project.repo.commit([{ message: "Earlier" }, { message: "Base", tree, parents: [0] }]);
  const workspace = scratch();
  const view = new Folder(join(workspace, "tree"), process.env);
  const snapshots = new Snapshots(
    project.repo,
    view.root,
    join(workspace, "index"),
    project.permissions,
    checkout.root,
  );
  await snapshots.checkOut(tree);
  const runFolder = join(state, "run");
  const git = viewGit({ project, root: view.root, runFolder });
  return { project, view, git, snapshots, runFolder, start: { base, withHistory } };
}

async function opened(checkout: Folder, options?: Parameters<typeof viewOf>[1]) {
  const made = await viewOf(checkout, options);
  made.git.mark();
  await made.git.open(made.start);
  return made;
}

const QUESTIONS = [
  "status --short --branch --ignore-submodules",
  "diff",
  "diff --cached",
  "log --all --format=%H%d",
  "describe --all --always",
  "for-each-ref",
];
const answers = (folder: Folder) =>
  QUESTIONS.map((question) => {
    try {
      // An upstream needs a remote, which a view does not have.
      return folder.git(...question.split(" ")).replace(/\.\.\.origin.*/, "");
    } catch {
      return `${question} fails`;
    }
  });

type Makers = ReturnType<typeof repositories>;
const after = (folder: Folder, ...commands: string[]) => {
  for (const command of commands) folder.git(...command.split(" "));
  return folder;
};
const cloned = ({ busy, folder }: Makers, ...options: string[]) => {
  const origin = after(busy("origin"), "config uploadpack.allowFilter true");
  const clone = folder("checkout");
  clone.git("clone", "--quiet", ...options, options.includes("--shared") ? origin.root : `file://${origin.root}`, ".");
  clone.write("a.txt", "edited\n");
  return clone;
};

const CHECKOUTS: Record<string, (makers: Makers) => Folder> = {
  "uncommitted work": ({ busy }) => busy(),
  "SHA-256": ({ busy }) => busy("checkout", "--object-format=sha256"),
  "a detached HEAD and packed objects": ({ busy }) => after(busy(), "checkout -q --detach", "gc -q"),
  "a split index": ({ busy }) => after(busy(), "update-index --split-index"),
  "an unborn HEAD": ({ repository }) => {
    const made = repository("checkout");
    made.write("a.txt", "a\n");
    return after(made, "add a.txt");
  },
  "a sparse index": ({ busy }) => after(busy(), "commit -qam More", "sparse-checkout set --sparse-index docs"),
  "a shallow clone": (makers) => cloned(makers, "--depth=1"),
  "a partial clone": (makers) => cloned(makers, "--filter=blob:none"),
  "alternates of its own": (makers) => cloned(makers, "--shared"),
  "a linked worktree": ({ busy, folder }) => {
    const linked = folder("linked");
    busy().git("worktree", "add", "--quiet", linked.root, "old");
    linked.write("a.txt", "edited\n");
    return linked;
  },
  "a submodule": ({ busy }) =>
    after(busy(), `-c protocol.file.allow=always submodule -q add ${busy("inner").root} inner`, "commit -qm Inner"),
  "CRLF files and global excludes": ({ busy, home }) => {
    home.write(".config/git/ignore", "*.swp\n");
    const made = after(busy(), "config core.autocrlf true");
    made.commit({ "dos.txt": "a\r\nb\r\n" });
    return made;
  },
  "a merge in conflict": ({ busy }) => {
    const made = after(busy(), "commit -qam More", "checkout -q old");
    made.commit({ "a.txt": "other\n" });
    expect(() => made.git("merge", "main")).toThrow();
    return made;
  },
};

test.for(Object.keys(CHECKOUTS))("git answers in a view as in a checkout with %s", async (name) => {
  const checkout = CHECKOUTS[name]?.(repositories()) as Folder;
  const expected = answers(checkout);
  const bytes = () => [listing(checkout.root), checkout.has(".git/HEAD") && listing(checkout.path(".git"))];
  const before = bytes();
  const { view } = await opened(checkout);
  expect(answers(view)).toEqual(expected);
  expect(expected[0]).toMatch(/^## /);
  expect(view.has(".git/MERGE_HEAD")).toBe(checkout.has(".git/MERGE_HEAD"));
  expect(bytes()).toEqual(before);
});

test("a view has none of the user's stash, remotes or programs, and commits need no identity or key", async () => {
  const { busy, home } = repositories();
  const checkout = after(busy(), "stash -q", "remote add origin https://me:TOKEN@example.invalid/x");
  after(checkout, "config core.hooksPath TOKEN", "config credential.helper TOKEN", "config include.path TOKEN");
  home.write(".gitconfig", "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n");
  const { view, git } = await opened(checkout);
  expect(view.read(".git/config")).not.toContain("TOKEN");
  expect(view.git("stash", "list")).toBe("");
  execFileSync("git", ["commit", "--quiet", "--allow-empty", "-m", "Mine"], { cwd: view.root });
  expect(await git.leftBehind()).toEqual([]);
});

test("a sandbox is told to hide the user's git folder, wherever it is", async () => {
  const { busy, folder } = repositories();
  const [main, linked] = [busy(), folder("linked")];
  main.git("worktree", "add", "--quiet", linked.root, "old");
  const hidden = async (checkout: Folder) => {
    const { git } = await viewOf(checkout);
    return [git.hidden(false), git.hidden(true)];
  };
  expect(await hidden(main)).toEqual([[main.path(".git")], []]);
  expect(await hidden(linked)).toEqual([[main.path(".git")], [main.path(".git")]]);
});

test("a stash does not replace a filtered file with what the filter stored", async () => {
  const checkout = after(repositories().busy(), "config filter.crypt.clean rev", "config filter.crypt.smudge rev");
  checkout.commit({ ".gitattributes": "*.key filter=crypt\n", "a.key": "plain\n" });
  const { view } = await opened(checkout);
  view.write("a.txt", "edited\n");
  expect(view.git("status", "--short")).toBe(" M a.txt\n");
  after(view, "stash -q", "reset -q --hard");
  expect(view.read("a.key")).toBe("plain\n");
});

test.for(["no repository", "a broken one", "a worker"])("with %s, a view has one commit", async (kind) => {
  const { busy, folder } = repositories();
  const checkout = kind === "a worker" ? busy() : folder("plain");
  checkout.write("a.txt", "mine\n");
  if (kind === "a broken one") checkout.write(".git/HEAD", "nonsense");
  const { view, git, project } = await opened(checkout, { withHistory: kind !== "a worker" });
  view.write("a.txt", "the child's\n");
  expect(view.git("log", "--format=%s") + view.git("status", "--short")).toBe("Base\n M a.txt\n");
  expect(git.readable()).toContain(join(project.repo.folder, "objects"));
});

test("history outlasts the user's rewrite and prune, and is freed with the last run that borrows it", async () => {
  const checkout = after(repositories().busy(), "gc -q");
  const state = scratch();
  const { view, git, project, runFolder, start } = await opened(checkout, { state });
  const log = view.git("log", "--patch");
  after(checkout, "checkout -q --orphan anew", "commit -qm Anew", "branch -D main old", "tag -d v1");
  after(checkout, "reflog expire --expire=now --all", "gc -q --prune=now");
  await git.openFresh(start);
  expect(view.git("log", "--format=%s")).toBe("Anew\n");
  const sets = () => readdirSync(objectSetsOf(project.folder)).length;
  expect(sets()).toBe(2);
  freeObjects(project.folder);
  await git.open(start);
  expect([sets(), view.git("log", "--patch"), git.readable()]).toEqual([1, log, [objectSetsOf(project.folder)]]);
  rmSync(runFolder, { recursive: true });
  freeObjects(project.folder);
  expect(sets()).toBe(0);
});

test.for(hasOtherDevice ? [tmpdir(), "/dev/shm"] : [tmpdir()])(
  "the child's repository survives verify, a crash and another run, with the state in %s",
  async (parent) => {
    const { view, git, start, runFolder, project } = await opened(repositories().busy(), { state: scratch(parent) });
    after(view, "checkout -qb merged", "commit -qm Merged", "checkout -qb topic", "commit -q --allow-empty -m Topic");
    after(view, "checkout -q -B main merged", "commit -q --allow-empty -m Main", "stash -q", "pack-refs --all");
    execFileSync("mkfifo", [view.path(".git/refs/heads/pipe")]);
    const left = ["a stash", "the branch topic"];
    expect(await git.leftBehind()).toEqual(left);
    rmSync(view.path(".git/refs/heads/pipe"));

    await git.openFresh(start);
    expect(view.git("stash", "list")).toBe("");
    // Even a `verify` that makes its own repository does not replace the child's.
    rmSync(view.path(".git"), { recursive: true });
    view.git("init", "--quiet");
    git.putAway();
    const other = viewGit({ project, root: view.root, runFolder: scratch() });
    await other.open(start);
    expect([await other.leftBehind(), await git.leftBehind()]).toEqual([[], left]);
    other.putAway();

    // A crash cut a copy in each direction.
    cpSync(join(runFolder, "git", "refs"), join(runFolder, "git-draft"), { recursive: true });
    cpSync(join(runFolder, "git", "refs"), view.path("../.belay-git-draft"), { recursive: true });
    await Promise.all([git.open(start), git.open(start)]);
    view.git("stash", "pop");
    expect([view.read("a.txt"), await git.leftBehind()]).toEqual(["one\ntwo\nthree\n", ["the branch topic"]]);
    git.forget();
    await git.open(start);
    expect(view.git("branch", "--format=%(refname:short)")).toBe("main\nold\n");
  },
);

test("the locks of a git that was killed go when the run goes on, and no others", async () => {
  const { view, git, start, runFolder, project } = await opened(repositories().busy());
  const outside = new Folder(scratch(), process.env);
  outside.write("Cargo.lock", "");
  symlinkSync(outside.root, view.path(".git/refs/link"));
  for (const lock of ["index.lock", "refs/tags/v9.lock"]) view.write(`.git/${lock}`, "");

  // Another command of the child's may hold them.
  await git.open(start);
  expect(view.has(".git/index.lock")).toBe(true);
  await viewGit({ project, root: view.root, runFolder }).open(start);

  expect([".git/index.lock", ".git/refs/tags/v9.lock"].filter((lock) => view.has(lock))).toEqual([]);
  expect(outside.has("Cargo.lock")).toBe(true);
});

test("on a new base the repository follows the user's commits, unless the child has kept something in it", async () => {
  const checkout = repositories().busy();
  const { view, git, start } = await opened(checkout);
  const subjectOn = async (base: string) => {
    checkout.git("commit", "--quiet", "--allow-empty", "-m", base);
    await git.open({ ...start, base });
    return view.git("log", "-1", "--format=%s").trim();
  };
  expect([await subjectOn(start.base), await subjectOn("second")]).toEqual(["Commit", "second"]);
  view.git("stash");
  expect([await subjectOn("third"), await git.leftBehind()]).toEqual(["second", ["a stash"]]);
});

test("a repository that an earlier release left counts as the child's", async () => {
  const { project, view, git, start } = await viewOf(repositories().busy());
  after(view, "init -q --initial-branch=belay");
  view.write(".git/objects/info/alternates", relative(view.path(".git/objects"), join(project.repo.folder, "objects")));
  after(view, `reset -q ${start.base}`, "rm -q a.txt", "stash -q");
  git.putAway();
  await git.open(start);
  expect(await git.leftBehind()).toEqual(["a stash"]);
  // The mount view shows it at the checkout's path.
  const elsewhere = new Folder(join(scratch(), "at", "another", "depth"), process.env);
  cpSync(view.root, elsewhere.root, { recursive: true });
  elsewhere.git("stash", "pop");
  expect(elsewhere.has("a.txt")).toBe(false);
});

test("a child's config is never used, and a link in place of .git is never followed", async () => {
  const { busy, folder } = repositories();
  const { view, git, start } = await opened(busy());
  const elsewhere = folder("elsewhere");
  after(view, "checkout -qb topic", "commit -qm Topic", "checkout -q main");
  view.write(".git/config", "not a config");
  expect(await git.leftBehind()).toEqual(["the branch topic"]);
  renameSync(view.path(".git"), elsewhere.path("git"));
  const before = listing(elsewhere.root);
  for (const act of [() => git.mark(), () => git.putAway(), () => git.open(start), () => git.openFresh(start)]) {
    git.forget();
    rmSync(view.path(".git"), { recursive: true, force: true });
    symlinkSync(elsewhere.path("git"), view.path(".git"));
    expect(await git.leftBehind()).toEqual([]);
    await act();
    expect(view.git("rev-parse", "--absolute-git-dir")).toBe(`${view.path(".git")}\n`);
  }
  expect(listing(elsewhere.root)).toEqual(before);
});

test("a worktree that the child adds is in no snapshot, and a nested repository is", async () => {
  const checkout = repositories().busy();
  const { view, git, snapshots, project } = await opened(checkout);
  after(view, "worktree add -q .worktrees/base old", "worktree add -q --detach mounted", "init -q nested");
  view.write("mounted/.git", `gitdir: ${checkout.root}/.git/worktrees/mounted\n`);
  view.write("nested/c.txt", "c\n");
  for (const act of [() => {}, () => git.putAway()]) {
    act();
    await snapshots.take(await project.ignores(), []);
    expect(await snapshots.paths()).toEqual([".gitignore", "a.txt", "nested/c.txt", "new.txt", "src/b.txt"]);
    expect(await git.leftBehind()).toEqual(["the worktree .worktrees/base", "the worktree mounted"]);
  }
});
