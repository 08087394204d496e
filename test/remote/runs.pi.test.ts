import { chmodSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { remote, test, Worker, write } from "../support/cluster.ts";
import { after, held } from "../support/held.ts";
import { delegate, manage } from "../support/world.ts";

test("a remote run starts from the dirty tree, lands here, and leaves nothing behind", async ({
  world,
  repo,
  cluster,
}) => {
  repo.commit({ ".gitignore": ".env\nnode_modules\n", "gone.txt": "old\n" });
  const worker = await cluster.worker({}, (machine) =>
    machine.repo.write("node_modules/dep/index.js", "the worker's\n"),
  );
  worker.world.repo.write(".env", "KEY=the worker's\n");
  repo.write("README.md", "uncommitted\n");
  repo.write("new/AGENTS.md", "Indent with three spaces.\n");
  repo.write(".env", "KEY=hunter2\n");
  chmodSync(repo.write("run.sh", "echo\n"), 0o755);
  symlinkSync("README.md", repo.path("link"));
  const last = held(say("All done."));
  const writer = world.script(
    bash(
      "cd ..; cat link node_modules/dep/index.js > seen.txt; cat .env >> seen.txt; git rev-list --count --all >> seen.txt; rm gone.txt; cp -P link run.sh new/",
    ),
    last.step,
  );
  const scout = world.script(call("read", { path: "README.md" }), ({ messages }) =>
    say(`Saw ${messages.at(-1)?.text}`),
  );

  const pi = world.startPi([
    delegate(
      remote(writer.task, { mode: "sandbox", cwd: "new" }),
      remote(scout.task, { agent: "reviewer", mode: undefined }),
    ),
    manage("resume", "last", { message: scout.task }),
  ]);
  await expect.poll(() => writer.requests.length).toBe(2);
  expect(repo.has("seen.txt")).toBe(false);
  const inGit = cluster.depot.git("cat-file", "--batch-all-objects", "--batch");
  expect(inGit).toContain("uncommitted");
  expect(inGit).not.toMatch(/hunter2|scripted-key/);
  const { id, remoteState } = cluster.records[0];
  const history = await cluster.server.cli(
    "workflow",
    "show",
    "-o",
    "json",
    "-w",
    `belay-${id}-${remoteState?.stretch}`,
  );
  const payloads = [...history.stdout.matchAll(/"data": "(.*?)"/g)].map(([, data]) => JSON.parse(atob(data)));
  expect(payloads).toContainEqual({ run: id, stretch: remoteState?.stretch });
  expect(JSON.stringify(payloads)).not.toContain("Script");
  last.release();
  await pi.exited;

  const [written, read] = pi.results[0].runs;
  expect(written).toMatchObject({ status: "completed", answer: "All done.", mode: "sandbox" });
  expect(written.changes).toEqual({ state: "applied", files: ["gone.txt", "new/link", "new/run.sh", "seen.txt"] });
  expect(written.usage).toMatchObject({ turns: 2, toolCalls: 1, tokens: 220 });
  expect(read).toMatchObject({ status: "completed", answer: "Saw uncommitted\n", mode: "scout" });
  expect(pi.results[1].run).toMatchObject({ id: read.id, status: "completed", usage: { turns: 4 } });
  expect(repo.read("seen.txt")).toBe("uncommitted\nthe worker's\n1\n");
  expect(writer.requests[0].system).toContain("sent neither the user's ignored files nor their git history");
  expect(readlinkSync(repo.path("new/link"))).toBe("README.md");
  expect(statSync(repo.path("new/run.sh")).mode & 0o100).toBe(0o100);
  expect(writer.requests[0].system).toContain("Indent with three spaces.");
  expect([...writer.requests, ...scout.requests].every((request) => worker.sent(request))).toBe(true);
  expect(worker.world.repo.git("status", "--porcelain")).toBe("");
  expect(cluster.refs).toEqual([]);

  expect((await world.belay("undo", written.id)).code).toBe(0);
  expect([repo.read("gone.txt"), repo.has("seen.txt")]).toEqual(["old\n", false]);
});

test("verify runs on the worker, and again here only if the tree has moved; a conflict goes back", async ({
  world,
  repo,
  cluster,
}) => {
  const worker = await cluster.worker();
  const log = world.folder("log").path("verified");
  const verify = `echo $HOME >> ${log}; grep -q good a.txt`;
  const homes = () => world.folder("log").read("verified")?.trim().split("\n");
  const [there, here] = [worker.world.env.HOME, world.env.HOME];

  const mended = world.script(write("a.txt", "bad\n"), say("Done."), write("a.txt", "good\n"), say("Mended."));
  expect((await world.delegate(remote(mended.task, { verify }))).run).toMatchObject({
    status: "completed",
    answer: "Mended.",
    changes: { state: "applied" },
    evidence: [{ check: "verify", ok: true }],
  });
  // The failure is followed by a run without its changes, to see whether that fails too.
  expect(homes()).toEqual([there, there, there]);

  const clashing = world.script(
    write("README.md", "the child's\n"),
    after(() => repo.write("README.md", "the user's\n"), say("Done.")),
    call("read", { path: "README.md" }),
    write("README.md", "both\n"),
    after(() => repo.write("other.txt", "meanwhile\n"), say("Merged.")),
  );
  const { run } = await world.delegate(remote(clashing.task, { verify }));
  expect(run).toMatchObject({ status: "completed", answer: "Merged.", changes: { files: ["README.md"] } });
  expect(clashing.requests[3].messages.at(-1)?.text).toMatch(/<{7}.*the user's.*the child's/s);
  expect(repo.read("README.md")).toBe("both\n");
  expect(homes()?.slice(3)).toEqual([there, there, here]);

  const failing = world.script(write("a.txt", "bad\n"), say("Done."));
  expect((await world.delegate(remote(failing.task, { verify }))).run).toMatchObject({
    status: "failed",
    reason: "verify",
    changes: { state: "held", files: ["a.txt"] },
  });
  expect(repo.read("a.txt")).toBe("good\n");
});

test("the user's later edit of an ignored file that the child made is never sent", async ({ world, repo, cluster }) => {
  repo.commit({ ".gitignore": ".env\n" });
  await cluster.worker();
  const { task } = world.script(write(".env", "KEY=\n"), say("Made."), write("b.txt"), say("Again."));
  const { run } = await world.delegate(remote(task));
  expect(repo.read(".env")).toBe("KEY=\n");
  repo.write(".env", "KEY=hunter2\n");
  expect((await world.belay("resume", run.id, "--json")).json).toMatchObject({ answer: "Again.", status: "completed" });
  expect([repo.read(".env"), repo.read("b.txt")]).toEqual(["KEY=hunter2\n", "b.txt\n"]);
  expect(cluster.depot.git("cat-file", "--batch-all-objects", "--batch").match(/KEY=.*/g)).not.toContain("KEY=hunter2");
});

test("a child has the narrower of its plan and the worker's policy", async ({ world, cluster }) => {
  cluster.settings({ sandbox: { network: true, env: ["SHARED", "USERS"] } });
  await cluster.worker({ tools: ["-edit"], sandbox: { env: ["SHARED", "WORKERS"] } }, (machine) =>
    Object.assign(machine.env, { SHARED: "s", USERS: "u", WORKERS: "w" }),
  );
  const { task, requests } = world.script(bash('echo "[$SHARED$USERS$WORKERS]"'), say("Done."));
  const { run, text } = await world.delegate(remote(task, { mode: "sandbox", tools: ["read", "edit", "bash"] }));
  expect(requests[0].tools.toSorted()).toEqual(run.tools.toSorted());
  expect(run.tools).toEqual(expect.arrayContaining(["read", "bash"]));
  expect(run.tools).not.toEqual(expect.arrayContaining(["edit"]));
  expect(run.tools).not.toContain("write");
  expect(text).toContain("Run without edit, which the worker's Pi or policy does not grant");
  expect(requests[0].system).toContain("has no network");
  expect(requests[1].messages.at(-1)?.text).toContain("[s]");

  // No other model stands in for one that the worker lacks.
  const providers = { scripted: world.model.provider(["scripted", "rare"]) };
  world.agent.write("models.json", JSON.stringify({ providers }));
  const rare = world.script(say("Done."));
  expect((await world.delegate(remote(rare.task, { model: "scripted/rare" }))).run).toMatchObject({
    status: "failed",
    error: expect.stringMatching(/The worker refused it: .*scripted\/rare/),
  });
  expect(rare.requests).toEqual([]);
  expect(cluster.refs).toEqual([]);
});

test("a workflow's steps run remotely by --remote or by their own option", async ({ world, repo, cluster }) => {
  const worker = await cluster.worker();
  const [first, second] = ["1.txt", "2.txt"].map((path) => world.script(write(path), say("Done.")));
  const file = world.agent.write(
    "two.workflow.mjs",
    `export default async ({ agent }, input) => {
      await agent(${JSON.stringify(first.task)}, { mode: "worktree", ...JSON.parse(input) });
      await agent(${JSON.stringify(second.task)}, { mode: "worktree" });
    }`,
  );
  const places = () => [first, second].map(({ requests }) => worker.sent(requests.at(-1)));
  expect(await world.belay("workflow", "run", file, '{"remote": false}', "--remote", "--approve")).toMatchObject({
    code: 0,
  });
  expect(places()).toEqual([false, true]);
  expect(await world.belay("workflow", "run", file, '{"remote": true}', "--approve")).toMatchObject({ code: 0 });
  expect(places()).toEqual([true, false]);
  expect(repo.read("2.txt")).toBe("2.txt\n");
});

test("the worker's own ignored files stay there, even when the child edits one", async ({ world, repo, cluster }) => {
  repo.commit({ ".gitignore": ".env\n", ".worktreeinclude": ".env\n" });
  await cluster.worker({}, (machine) => machine.repo.write(".env", "KEY=hunter2\n\n\n\n\n\n\nMODE=old\n"));
  const { task } = world.script(
    call("edit", { path: ".env", edits: [{ oldText: "old", newText: "new" }] }),
    write("a"),
    say("Done."),
  );
  const { run, text } = await world.delegate(remote(task));
  expect(run.changes).toEqual({ state: "applied", files: ["a"] });
  expect(text).toContain("the worker's own ignored files stay there: .env");
  expect(cluster.depot.git("cat-file", "--batch-all-objects", "--batch").includes("hunter2")).toBe(false);
});

test("a worker in the user's own home and project does not get in the way", async ({ world, repo, cluster }) => {
  const worker = await new Worker(world).start();
  onTestFinished(() => worker.kill());
  const { task } = world.script(write("a"), say("Done."));
  const { json } = await world.belay("run", task, "--mode", "worktree", "--remote", "--json");
  expect((await world.belay("ls", "--json")).json).toMatchObject([{ id: json.id, status: "completed" }]);
  expect([(await world.belay("undo", "last")).code, repo.has("a"), cluster.refs]).toEqual([0, false, []]);
  await worker.process.kill("SIGINT");
});
