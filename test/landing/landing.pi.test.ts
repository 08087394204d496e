import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { sandboxTest } from "../support/fake/embedded.ts";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const edit = (path, oldText, newText) => call("edit", { path, edits: [{ oldText, newText }] });

sandboxTest(
  "two isolated writers land in one file of a dirty tree, and each can be undone",
  async ({ world, repo }) => {
    repo.commit({ "f.txt": LINES });
    repo.write("f.txt", LINES.replace("5", "user"));
    const first = world.script(edit("f.txt", "1", "first"), say("One."));
    const second = world.script(bash("sed -i s/9/second/ f.txt; git status --short"), ({ messages }) =>
      say(messages.at(-1).text),
    );

    const { runs } = await world.delegate(
      { task: first.task, agent: "worker", verify: "grep -q first f.txt" },
      { task: second.task, mode: "sandbox" },
    );

    const landed = { status: "completed", changes: { state: "applied", files: ["f.txt"] } };
    expect(runs).toMatchObject([
      { ...landed, evidence: [{ check: "verify", ok: true }] },
      { ...landed, answer: " M f.txt\n" },
    ]);
    expect(repo.read("f.txt")).toBe("first\n2\n3\n4\nuser\n6\n7\n8\nsecond\n");
    expect((await world.belay("undo", runs[0].id)).code).toBe(0);
    expect(repo.read("f.txt")).toBe("1\n2\n3\n4\nuser\n6\n7\n8\nsecond\n");
    expect((await world.belay("apply", runs[0].id)).code).toBe(0);
    expect(repo.read("f.txt")).toBe("first\n2\n3\n4\nuser\n6\n7\n8\nsecond\n");
  },
);
