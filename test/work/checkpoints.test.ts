import { execFileSync } from "node:child_process";
import { chmodSync, renameSync } from "node:fs";
import { describe, expect } from "vitest";
import { bash, call, type Step, say } from "../../src/testing/index.ts";
import { delegate, manage, test, type World } from "../support/fake/world.ts";
import type { Folder } from "../support/folder.ts";
import { listing } from "../support/listing.ts";

const write = (path: string, content: string) => call("write", { path, content });
const edit = (path: string, oldText: string, newText: string) => call("edit", { path, edits: [{ oldText, newText }] });
const until = (file: string) => `until [ -e ../${file} ]; do sleep 0.05; done`;
const lines = (first: string, middle: string, last: string) => `${first}\n2\n3\n4\n${middle}\n6\n7\n8\n${last}\n`;

/** What the user does in a shell. */
function sh(world: World, folder: Folder, command: string) {
  execFileSync("bash", ["-ec", command], { cwd: folder.root, env: world.env, stdio: "pipe" });
}

async function writer(world: World, steps: Step[], options = {}) {
  const { task } = world.script(...steps, say("Wrote."));
  const { run, text } = (await world.pi([delegate({ task })], options)).results[0];
  expect(run, text).toMatchObject({ status: "completed", changes: { state: "applied" } });
  return run;
}

async function succeeds(world: World, args: string[], options = {}) {
  const belay = world.startBelay(args, options);
  expect(await belay.exited, belay.stderr).toMatchObject({ code: 0 });
  return belay.stdout;
}

interface Case {
  given: string;
  steps: Step[];
  files: string[];
}

const KINDS: Record<string, Case> = {
  "file-tool and shell edits": {
    given: "echo old > edited; echo old > shelled; echo old > deleted",
    steps: [write("new/deep/file", "new\n"), edit("edited", "old", "new"), bash("echo more >> shelled; rm deleted")],
    files: ["deleted", "edited", "new/deep/file", "shelled"],
  },
  "binary files, modes, links, renames and folders": {
    given: String.raw`printf '\0\1\377' > binary; echo s > secret; chmod 600 secret; echo x > tool; seq 50 > old-name
      echo t > target; ln -s target link; ln -s target moved-link; ln -s unborn dangling
      echo f > was-file; mkdir -p was-folder/in; echo d > was-folder/in/file; echo e > kept-mode; chmod 750 kept-mode`,
    steps: [
      write("link", "through the link\n"),
      write("dangling", "born\n"),
      write("kept-mode", "still executable\n"),
      bash(String.raw`printf '\0\376' >> binary; rm secret; chmod +x tool; mv old-name new-name; ln -sf tool moved-link
        rm -r was-file was-folder; mkdir was-file; echo in > was-file/in; echo flat > was-folder`),
    ],
    files: `binary kept-mode moved-link new-name old-name secret target tool unborn
      was-file was-file/in was-folder was-folder/in/file`.split(/\s+/),
  },
  "odd names and line ends": {
    given: String.raw`echo '* text=auto eol=lf ident' > .gitattributes; printf 'a\r\nb\r\n' > crlf
      printf '$Id: 1 $\r\nb\n' > mixed; echo old > ./-rf; echo old > ':(top)*'`,
    steps: [
      write('é "q" \\.txt', "new\r\n"),
      edit("crlf", "b", "c"),
      bash(String.raw`printf 'c\r\n' >> mixed; rm ./-rf ':(top)*'; echo new > $'line\nbreak\t'`),
    ],
    files: ["-rf", ":(top)*", "crlf", "line\nbreak\t", "mixed", 'é "q" \\.txt'],
  },
  "files in nested repositories": {
    given: `git init -q full; echo old > full/a; git -C full add a; git -C full -c user.name=T -c user.email=t@t commit -qm a
      git init -q full/unborn; echo old > full/unborn/a`,
    steps: [write("full/b", "new\n"), bash("echo new > full/a; echo new > full/unborn/a")],
    files: ["full/a", "full/b", "full/unborn/a"],
  },
  "ignored files that a file tool wrote": {
    given: "echo '*.env' > .gitignore; echo old > a.env; chmod 600 a.env",
    steps: [write("a.env", "new\n"), write("b.env", "new\n"), bash("echo more >> b.env")],
    files: ["a.env", "b.env"],
  },
};

describe("undo restores the tree byte for byte, and apply redoes the changes", () => {
  async function roundTrip(world: World, folder: Folder, { given, steps, files }: Case) {
    sh(world, folder, given);
    const before = listing(folder.root);
    const run = await writer(world, steps, { cwd: folder.root });
    const after = listing(folder.root);
    expect(run.changes.files).toEqual(files);
    await succeeds(world, ["undo", "last"], { cwd: folder.root });
    expect(listing(folder.root)).toEqual(before);
    await succeeds(world, ["apply", run.id]);
    expect(listing(folder.root)).toEqual(after);
  }

  for (const [name, kind] of Object.entries(KINDS)) test(name, ({ world, repo }) => roundTrip(world, repo, kind));

  test("outside a git repository, which it does not make into one", async ({ world }) => {
    const plain = world.folder("plain");
    await roundTrip(world, plain, KINDS["file-tool and shell edits"]);
    expect(plain.has(".git")).toBe(false);
  });

  // Other systems refuse such names.
  test.runIf(process.platform === "linux")("names that are not UTF-8", ({ world, repo }) =>
    roundTrip(world, repo, {
      given: String.raw`echo old > $'a\xff'`,
      steps: [bash(String.raw`rm $'a\xff'; mkdir $'b\xfe'; echo new > $'b\xfe/c'`)],
      files: ["a\ufffd", "b\ufffd/c"],
    }),
  );
});

test("a private file that a command replaced, and a private folder, come back private", async ({ world, repo }) => {
  sh(world, repo, "echo s > secret; chmod 600 secret; mkdir -m 700 private; echo p > private/file");
  const before = listing(repo.root);
  const run = await writer(world, [bash("echo public > draft; mv draft secret; rm -r private")]);
  await succeeds(world, ["undo", run.id]);
  expect(listing(repo.root)).toEqual(before);
});

test("undo and apply keep the user's edits, made later or between two of the child's writes", async ({
  world,
  repo,
}) => {
  repo.commit({ file: lines("first", "middle", "last") });
  const run = await writer(world, [
    edit("file", "first", "child 1"),
    () => {
      repo.write("file", lines("child 1", "between", "last"));
      repo.write("users", "mine\n");
      return bash("true");
    },
    edit("file", "child 1", "child 2"),
  ]);
  expect(run.changes.files).toEqual(["file"]);
  repo.write("file", lines("child 2", "between", "later"));
  await succeeds(world, ["undo", run.id]);
  expect([repo.read("file"), repo.read("users")]).toEqual([lines("first", "between", "later"), "mine\n"]);
  await succeeds(world, ["apply", run.id]);
  expect(repo.read("file")).toBe(lines("child 2", "between", "later"));
});

test("an undo or apply that conflicts names the file, touches nothing and can be tried again", async ({
  world,
  repo,
}) => {
  const run = await writer(world, [write("a", "a\n"), write("README.md", "child\n")]);
  for (const [action, state, expected] of [
    ["undo", "applied", "child\n"],
    ["apply", "conflict", "hello\n"],
  ]) {
    repo.write("README.md", "user\n");
    const before = listing(repo.root, { times: true });
    expect(await world.belay(action, run.id, "--json")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/conflict.* README\.md/),
      json: { changes: { state } },
    });
    expect(listing(repo.root, { times: true })).toEqual(before);
    repo.write("README.md", expected);
    await succeeds(world, [action, run.id]);
    expect(repo.has("a")).toBe(action === "apply");
  }
});

test("undo keeps the files that an edit of .gitignore only uncovered, even one that was added to", async ({
  world,
  repo,
}) => {
  repo.commit({ ".gitignore": "*.env\n", "a.env": "secret\n", "b.env": "secret\n" });
  const run = await writer(world, [bash("echo > .gitignore; echo new > new.env; echo more >> b.env")]);
  expect(run.changes.files).not.toContain("a.env");
  expect(await succeeds(world, ["undo", run.id])).toMatch(/except.*: b\.env\./);
  expect([".gitignore", "a.env", "b.env", "new.env"].map((file) => repo.read(file))).toEqual([
    "*.env\n",
    "secret\n",
    "secret\nmore\n",
    undefined,
  ]);
});

test("the user's git settings and variables change no result, run no program, and .git stays as it is", async ({
  world,
  repo,
}) => {
  repo.commit({ ".gitattributes": "* filter=x diff=x merge=x\n", file: lines("first", "middle", "last") });
  const out = world.folder("out");
  for (const name of ["program", "reference-transaction", "post-index-change", "pre-commit", "post-checkout"])
    chmodSync(out.write(`hooks/${name}`, `#!/bin/sh\necho "$0" >> ${out.path("ran")}\nexit 1\n`), 0o755);
  const program = out.path("hooks/program");
  const config = `[core]\nhooksPath=${out.path("hooks")}\nfsmonitor=${program}\nautocrlf=true\nfileMode=false
    symlinks=false\nignoreCase=true\nsplitIndex=true\n[filter "x"]\nclean=${program}\nsmudge=${program}\nrequired=true
    [diff]\nexternal=${program}\nnoprefix=true\n[diff "x"]\ntextconv=${program}\n[merge "x"]\ndriver=${program}
    [color]\nui=always\n[commit]\ngpgSign=true\n[gpg]\nprogram=${program}\n[init]\ntemplateDir=${out.root}\n`;
  repo.git("update-index", "--split-index");
  world.folder("home").write(".gitconfig", config);
  repo.write(".git/config", repo.read(".git/config") + config);
  const env = {
    GIT_DIR: repo.path(".git"),
    GIT_WORK_TREE: out.root,
    GIT_INDEX_FILE: repo.path(".git/index"),
    GIT_OBJECT_DIRECTORY: repo.path(".git/objects"),
    GIT_EXTERNAL_DIFF: program,
    GIT_DEFAULT_HASH: "sha256",
    GIT_CONFIG_PARAMETERS: "'core.fileMode=false'",
  };
  const gitData = listing(repo.path(".git"));

  const run = await writer(world, [edit("file", "first", "child"), bash("chmod +x README.md")], { env });
  expect(run.changes.files).toEqual(["README.md", "file"]);
  expect(await succeeds(world, ["diff", run.id], { env })).toMatch(/\+\+\+ b\/file\n@@.*\n-first\n\+child\n/);
  repo.write("file", lines("child", "middle", "user"));
  await succeeds(world, ["undo", run.id], { env });
  expect(repo.read("file")).toBe(lines("first", "middle", "user"));
  expect(out.read("ran")).toBeUndefined();
  expect(listing(repo.path(".git"))).toEqual(gitData);
});

test("undo works after the user has rewritten history and run git gc --prune=now", async ({ world, repo }) => {
  const blob = repo.git("rev-parse", "HEAD:README.md").trim();
  const run = await writer(world, [bash("echo child > README.md")]);
  repo.git("commit", "--quiet", "--all", "--amend", "-m", "Rewritten");
  sh(world, repo, "git reflog expire --expire=now --all; git gc --quiet --prune=now");
  expect(() => repo.git("cat-file", "-e", blob)).toThrow();
  await succeeds(world, ["undo", run.id]);
  expect(repo.read("README.md")).toBe("hello\n");
});

describe("two children in one checkout", () => {
  /** The second child takes its steps while the first one's command is running. */
  async function during(world: World, steps: Step[]) {
    const signals = world.folder(".");
    const first = world.script(bash(`echo a > early; touch ../started; ${until("go")}; echo a > late`), say("Ran."));
    const second = world.script(
      async () => {
        await expect.poll(() => signals.has("started")).toBe(true);
        return call("read", { path: "README.md" });
      },
      ...steps,
      // A write that changes nothing still waits for the checkpoint of the command before it.
      () => write("README.md", world.repo.read("README.md")),
      () => {
        signals.write("go", "");
        return say("Wrote.");
      },
    );
    return (await world.delegate({ task: first.task }, { task: second.task })).runs;
  }

  test("one's file-tool writes, ignored ones too, are not taken for the other's command", async ({ world, repo }) => {
    repo.commit({ ".gitignore": "*.env\n", "old.env": "old\n" });
    const files = ["README.md", "new.env", "old.env"];
    const runs = await during(world, [...files.map((file) => write(file, "b\n")), bash("true")]);
    expect(runs.map(({ changes }) => changes.files)).toEqual([["early", "late"], files]);
    await succeeds(world, ["undo", runs[0].id, "--all"]);
    expect(files.map((file) => repo.read(file))).toEqual(["b\n", "b\n", "b\n"]);
  });

  test("a file that changed while two commands overlapped is named and left, unless --all", async ({ world, repo }) => {
    const [{ id }] = await during(world, [bash("echo b > either")]);
    const left = () => ["early", "either", "late"].filter((file) => repo.has(file));
    expect(await succeeds(world, ["undo", id])).toMatch(/except.*: either\..*--all/);
    expect(left()).toEqual(["either"]);
    await succeeds(world, ["undo", id, "--all"]);
    expect(left()).toEqual([]);
    await succeeds(world, ["apply", id]);
    expect(left()).toEqual(["early", "either", "late"]);
  });
});

test("a run can be resumed and undone after the state folder has moved", async ({ world, repo }) => {
  const run = await writer(world, [bash("echo child > README.md")]);
  const env = { PI_CODING_AGENT_DIR: `${world.root}/moved` };
  renameSync(world.agent.root, env.PI_CODING_AGENT_DIR);
  const more = world.script(write("more", "more\n"), say("Again."));
  const resumed = JSON.parse(await succeeds(world, ["resume", run.id, more.task, "--json"], { env }));
  expect(resumed.changes.files).toEqual(["README.md", "more"]);
  expect(repo.git(`--git-dir=${resumed.checkpoint.repo}`, "show", `${resumed.checkpoint.commit}:more`)).toBe("more\n");
  await succeeds(world, ["undo", run.id], { env });
  expect([repo.read("README.md"), repo.has("more"), world.agent.has("belay")]).toEqual(["hello\n", false, false]);
});

test("a run resumed after an undo owns only its new changes, and the undone ones stay readable", async ({
  world,
  repo,
}) => {
  const first = world.script(write("first", "1\n"), say("One."));
  world.model.on(/have been undone.*Try again/s, bash("echo 2 > second"), say("Two."));
  const { results } = await world.pi([
    delegate({ task: first.task, name: "w" }),
    manage("undo", "w"),
    manage("resume", "w", { message: "Try again." }),
  ]);
  const { id, changes } = results[2].run;
  expect(changes).toEqual({ state: "applied", files: ["second"] });
  expect([repo.has("first"), repo.has("second")]).toEqual([false, true]);
  await succeeds(world, ["undo", id]);
  expect(Object.keys(listing(repo.root))).toEqual(["README.md"]);
  const { repo: gitDir, commit } = results[0].run.checkpoint;
  repo.git(`--git-dir=${gitDir}`, "gc", "--quiet", "--prune=now");
  expect(repo.git(`--git-dir=${gitDir}`, "show", `${commit}:first`)).toBe("1\n");
});

test("a checkpoint ignores what the user's git ignores, and names what git cannot store", async ({ world, repo }) => {
  world.folder("home").write(".config/git/ignore", "*.kept\n");
  const rules = world.folder("rules").write("ignore", "*.left\n");
  Object.assign(world.env, { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "core.excludesFile", GIT_CONFIG_VALUE_0: rules });
  const { run, text } = await world.delegate({
    task: world.script(bash("touch a.kept a.left git~1"), say("Done.")).task,
  });
  expect(repo.git("status", "--short")).toBe("?? a.kept\n?? git~1\n");
  expect(run.changes.files).toEqual(["a.kept"]);
  expect(text).toContain("named as git forbids: git~1");
});
