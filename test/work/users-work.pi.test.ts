import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { LANDED, write } from "../support/child-run.ts";
import { sandboxTest } from "../support/sandbox.ts";

const SANDBOX = { mode: "sandbox" };

sandboxTest("an edit of the lines that a child stashed goes back to it as a conflict", async ({ world, repo }) => {
  repo.write("README.md", "hello, mine\n");
  const steps = [
    bash("git stash"),
    write("README.md", "hello, child\n"),
    say("Done."),
    bash("cat README.md; echo both > README.md"),
  ];
  const script = world.script(...steps, say("Settled."));

  const { run } = await world.delegate({ task: script.task, ...SANDBOX });

  expect(script.requests.at(-1).messages.at(-1).text).toMatch(/<<<<<<<.*hello, mine.*hello, child/s);
  expect([run, repo.read("README.md")]).toMatchObject([LANDED, "both\n"]);
});
