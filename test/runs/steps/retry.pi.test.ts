import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject } from "vitest";
import { bash, call, httpError, say } from "../../../src/testing/index.ts";
import { write } from "../../support/child-run.ts";
import { holdPoint } from "../../support/commands.ts";
import { once, textIn } from "../../support/held.ts";
import { needsSandbox } from "../../support/sandbox.ts";
import { delegate, test } from "../../support/world.ts";

test.extend(needsSandbox)(
  "a direct run that crashed is retried in a workspace, on another model",
  async ({ world, repo, model }) => {
    world.agent.write(
      "models.json",
      JSON.stringify({ providers: { scripted: model.provider(["scripted", "other"]) } }),
    );
    const hold = holdPoint(world.folder("hold"));
    const { task, requests } = world.script(
      bash("echo 1 > a"),
      once(httpError(500), write("b")),
      bash(`echo 2 > a; ${hold.command}`),
    );
    const pi = world.startPi([delegate({ task, mode: "direct" })]);
    await hold.reached();
    await pi.kill("SIGKILL");
    hold.release();
    const { json: log } = await world.belay("log", "last", "--json");
    expect(log.map(({ files }) => files)).toEqual([["a"], ["b"], ["a"]]);

    const again = model.on(/Read it instead/, call("read", { path: "a" }), say("It is 1."));
    const { json: run } = await world.belay(
      "retry",
      "last",
      "--from",
      "3",
      "Read it instead.",
      "--model",
      "other",
      "--json",
    );
    expect(run).toMatchObject({ status: "completed", mode: "sandbox", changes: { state: "held", files: ["a", "b"] } });
    expect(requests).toHaveLength(4);
    expect(again.map((request) => request.model)).toEqual(["other", "other"]);
    expect(again[0].messages.slice(0, -1)).toEqual(requests[3].messages);
    expect(again[0].system).toContain(run.workspace);
    expect([again[1].messages.at(-1).text, repo.read("a")]).toEqual(["1\n", "2\n"]);
    expect(readFileSync(join(run.workspace, "b"), "utf8")).toBe("child\n");
  },
);

test.runIf(inject("exhaustive"))(
  "steps outlast a summary, and a retry pays for none again",
  async ({ world, model }) => {
    world.agent.write(
      "settings.json",
      JSON.stringify({ ...JSON.parse(world.agent.read("settings.json")), compaction: { keepRecentTokens: 1 } }),
    );
    const full = { tokens: { input: 1_999_000, output: 10 } };
    // A summary takes the task's place in later requests.
    model.on(/GIST/, say("Done."));
    const summaries = model.on(/<conversation>|# Conversation/, say("GIST"));
    const { task } = world.script(write("a"), { ...write("b"), ...full }, say("Done."));
    const { json: run } = await world.belay("run", task, "--mode", "worktree", "--json");
    const made = summaries.length;
    expect(made).toBeGreaterThan(0);
    expect((await world.belay("log", run.id, "--json")).json.map(({ files }) => files)).toEqual([["a"], ["b"], []]);

    const again = model.on(/Once more/, say("Retried."));
    const retry = async (step: string) =>
      (await world.belay("retry", run.id, "--from", step, "Once more.", "--json")).json.changes.files;
    expect([await retry("2"), await retry("3")]).toEqual([["a"], ["a", "b"]]);
    expect(again.map((request) => textIn(request).includes("GIST"))).toEqual([false, true]);
    expect(summaries).toHaveLength(made);
  },
);
