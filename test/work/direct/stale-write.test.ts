import { expect } from "vitest";
import { bash, say } from "../../../src/testing/index.ts";
import { delegateSteps, LANDED, write } from "../../support/child-run.ts";
import { edit, LINES, linesWith, read, resumeWith } from "../../support/edits.ts";
import { test } from "../../support/fake/world.ts";
import { after, held } from "../../support/held.ts";

const REFUSED = /changed since you last .* Read it again/s;

test("of two children that read one file and write it whole, the later is told to read again", async ({
  world,
  repo,
}) => {
  repo.commit({ f: LINES });
  const [first, second] = [held(write("f", linesWith({ 1: "first" }))), held(write("f", linesWith({ 9: "second" })))];
  const one = world.script(read("f"), first.step, after(second.release, say("Wrote.")));
  const both = linesWith({ 1: "first", 9: "second" });
  const other = world.script(read("f"), second.step, read("f"), write("f", both), say("Wrote."));
  void second.asked.then(first.release);

  await world.delegate({ task: one.task }, { task: other.task });

  expect(other.requests[2].messages.at(-1).text).toMatch(REFUSED);
  expect(repo.read("f")).toBe(both);
});

test.for([
  ["read", read("./f")],
  ["read with cat", bash("cat f")],
  ["wrote", write("f", linesWith({ 5: "child" }))],
  ["wrote with a command", bash("sed -i.old s/5/child/ f; rm f.old")],
])("a write is refused if the user has edited what the child last %s", async ([, first], { world, repo }) => {
  repo.commit({ f: LINES });
  const userEdits = () => repo.write("f", `${repo.read("f")}user\n`);
  // The second step waits for the checkpoint of the first.
  const steps = [first, write("other"), after(userEdits, write("f"))];
  const { answers } = await delegateSteps(world, steps, {});
  expect(answers[2]).toMatch(REFUSED);
  expect(repo.read("f")).toContain("user\n");
});

test("an edit or a command works on the user's newer file, and does not count as reading it", async ({
  world,
  repo,
}) => {
  repo.commit({ f: LINES });
  const userEdits = () => repo.write("f", linesWith({ 9: "user" }));
  const steps = [read("f"), after(userEdits, edit("f", "1", "child")), bash("echo more >> f"), write("f")];
  const { answers } = await delegateSteps(world, steps, {});
  expect(answers[3]).toMatch(REFUSED);
  expect(repo.read("f")).toBe(`${linesWith({ 1: "child", 9: "user" })}more\n`);
});

test("a child may write what it never read, and what only its own commands changed", async ({ world, repo }) => {
  repo.commit({ ".gitignore": "ignored\n", unread: "old", f: "old", ignored: "old" });
  const files = ["unread", "f", "ignored"];
  const steps = [read("f"), read("ignored"), bash("echo more | tee -a f ignored"), ...files.map((file) => write(file))];
  await delegateSteps(world, steps, {});
  expect(files.map((file) => repo.read(file))).toEqual(["child\n", "child\n", "child\n"]);
});

test("a file that appeared after the child found none is not replaced", async ({ world, repo }) => {
  const { answers } = await delegateSteps(world, [read("f"), after(() => repo.write("f", "user"), write("f"))], {});
  expect([answers[1], repo.read("f")]).toEqual([expect.stringMatching(REFUSED), "user"]);
});

test("what a child read is remembered across a resume in another process", async ({ world, repo }) => {
  const { run } = await delegateSteps(world, [read("README.md")], {});
  repo.write("README.md", "user\n");
  const { answers } = await resumeWith(world, run.id, write("README.md"));
  expect([answers[0], repo.read("README.md")]).toEqual([expect.stringMatching(REFUSED), "user\n"]);
});

test("an isolated child that is resumed cannot write the user's newer lines away unseen", async ({ world, repo }) => {
  repo.commit({ f: LINES });
  const { run } = await delegateSteps(world, [write("f", linesWith({ 1: "first" }))], { mode: "worktree" });
  repo.write("f", linesWith({ 1: "first", 5: "user" }));
  const whole = linesWith({ 1: "first", 5: "user", 9: "second" });

  const resumed = await resumeWith(
    world,
    run.id,
    write("f", linesWith({ 1: "first", 9: "second" })),
    write("f", whole),
  );

  expect(resumed.answers[0]).toMatch(REFUSED);
  expect([resumed.run, repo.read("f")]).toMatchObject([LANDED, whole]);
});

test("nor after an undo, though it may make a file again that went with the undo", async ({ world, repo }) => {
  repo.commit({ f: LINES });
  const own = linesWith({ 1: "first" });
  const { run } = await delegateSteps(world, [write("f", own), write("new")], { mode: "worktree" });
  repo.write("f", linesWith({ 1: "first", 5: "user" }));
  await world.belay("undo", run.id);

  const { answers } = await resumeWith(world, run.id, write("f", own), write("new"));

  expect(answers[0]).toMatch(REFUSED);
  expect([repo.read("f"), repo.read("new")]).toEqual([linesWith({ 5: "user" }), "child\n"]);
});
