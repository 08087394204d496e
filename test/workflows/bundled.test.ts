import { expect } from "vitest";
import { call, httpError, type ModelRequest, type Step, say } from "../../src/testing/index.ts";
import { delegate, sandboxTest, test, type World } from "../support/fake/world.ts";
import { after } from "../support/held.ts";
import { sample } from "../support/sample.ts";
import { twoProviders } from "../support/usage-limit.ts";
import { resumeFlow } from "../support/workflow-files.ts";

const answer = (value: object) => say(JSON.stringify(value));
const asked = ({ messages }: ModelRequest) => messages[0].text;
const write = (path: string, content: string) => call("write", { path, content });
const run = async (world: World, name: string, input: object | string) =>
  (await world.belay("workflow", "run", name, typeof input === "string" ? input : JSON.stringify(input), "--json"))
    .json;
/** Children with equal tasks get these in the order in which they ask. */
const inTurn =
  (...replies: ReturnType<typeof say>[]): Step =>
  () =>
    replies.shift();

test("review drops a refuted finding, and shows what was not checked or reviewed", async ({ world, model, repo }) => {
  expect((await run(world, "review", "HEAD")).result).toBe("There are no changes to review.");
  repo.write("README.md", "changed\n");
  repo.write("new.txt", "new\n");
  const findings = ["real", "imagined", "unclear"].map((problem) => ({ file: "README.md", problem }));
  const reviews = model.on("Review this change for correctness", answer({ findings }));
  model.on("Review this change for security", httpError(400));
  model.on("Review this change for tests", answer({ findings: [] }));
  model.on(/^Check this.*md: real/s, answer({ real: true, why: "seen" }));
  model.on(/^Check this.*md: imagined/s, answer({ real: false, why: "not so" }));
  model.on(/^Check this.*md: unclear/s, httpError(400));

  const { result, error } = await run(world, "review", "HEAD");

  expect(result?.split("\n"), error).toEqual([
    "2 of 3 findings stand.",
    "- README.md: real (confirmed: seen)",
    "- README.md: unclear (NOT CHECKED)",
    "NOT REVIEWED: security and loss of data",
  ]);
  expect(asked(reviews[0])).toMatch(/-hello\n\+changed.*new\.txt/s);
});

test("implement lands stage by stage, and stops at a part that fails its check", async ({ world, model, repo }) => {
  model.on(/broken/, say("I cannot mend it."));
  model.on(/^Plan this.*Good goal/s, answer({ stages: [["Make a", "Make b"], ["Make c"]] }));
  model.on(/^Plan this.*Bad goal/s, answer({ stages: [["Make broken"], ["Make d"]] }));
  model.on("Make", (request) => write(asked(request).split(/\s/)[1], "made\n"), say("Made."));
  const last = model.on("Make c", call("read", { path: "a" }), write("c", "made\n"), say("Made."));
  const verify = "test ! -f broken";

  const good = await run(world, "implement", { task: "Good goal", verify });
  expect(good.result, good.error).toMatch(/^- .*\(verified\): a\n- .*\(verified\): b\n- .*\(verified\): c$/);
  expect(last[1].messages.at(-1).text).toBe("made\n");

  const bad = await run(world, "implement", { task: "Bad goal", verify });
  expect(bad).toMatchObject({ status: "failed", error: expect.stringContaining(`${bad.runs[1].id} is kept`) });
  expect(bad.runs).toMatchObject([{}, { status: "failed", changes: { state: "held", files: ["broken"] } }]);
  expect(["a", "b", "c", "broken", "d"].filter((file) => repo.has(file))).toEqual(["a", "b", "c"]);
});

test("best-of lands the best attempt that passes, and holds the rest", async ({ world, model, repo }) => {
  model.on(/grep/, say("I cannot mend it."));
  const attempts = ["wrong", "ok plain", "ok fine"].map((text) => write("a.txt", `${text}\n`));
  model.on("Try", inTurn(...attempts), say("Tried."));
  const judge = model.on("Choose the candidate", (request) => {
    const candidates = asked(request).split("## Candidate");
    return answer({ best: candidates.findIndex((text) => text.includes("ok fine")), why: "Finer." });
  });

  const { result, error, runs } = await run(world, "best-of", { task: "Try it", verify: "grep -q ok a.txt" });

  expect(result, error).toContain("Finer.");
  expect(repo.read("a.txt")).toBe("ok fine\n");
  expect(asked(judge[0])).not.toContain("+wrong");
  const held = runs.filter(({ changes }) => changes.state === "held");
  expect(held.map(({ status }) => status).sort()).toEqual(["completed", "failed"]);
  for (const { id } of held) expect(result.split("Held:")[1]).toContain(id);

  model.on("Fail", write("a.txt", "wrong\n"), say("Tried."));
  const none = await run(world, "best-of", { task: "Fail it", n: 2, verify: "grep -q ok a.txt" });
  expect(none).toMatchObject({ status: "failed", error: expect.stringContaining("No attempt passed") });
  expect(repo.read("a.txt")).toBe("ok fine\n");
});

test("council shows the dissent, and failed ballots make no majority", async ({ world, model }) => {
  const vote = (choice: string, why: string) => answer({ vote: choice, why });
  const seats = [
    model.on("Vote on this as a cautious", vote("no", "Risky.")),
    model.on("Vote on this as a user", vote("yes", "Handy.")),
    model.on("Vote on this as a sceptic", vote("yes", "Harmless.")),
  ];
  expect((await run(world, "council", "Ship it?")).result).toBe(
    "Majority: yes (2 of 3)\n- yes: Handy.\n- yes: Harmless.\nDissent:\n- no: Risky.",
  );
  expect(JSON.stringify(seats.flat())).not.toMatch(/Risky|Handy|Harmless/);

  model.on(/^Vote on this as a (cautious|sceptic)/, httpError(400));
  expect((await run(world, "council", "Ship it?")).result).toBe("No majority.\n- yes: Handy.\n2 of 3 ballots failed.");
});

test("best-of's losers hold no place of maxSubagents, and can still be applied", async ({ world, model, repo }) => {
  world.settings({ maxSubagents: 4 });
  model.on("Try", inTurn(...["a", "b", "c"].map((name) => write(name, "made\n"))), say("Made."));
  model.on("Choose", answer({ best: 1, why: "It is first." }));
  const scouts = Array.from({ length: 4 }, () => ({ task: world.script(say("Seen.")).task, mode: "scout" }));
  const { results } = await world.pi([call("belay_workflow", { name: "best-of", input: "Try" }), delegate(...scouts)]);
  expect(results[1].isError, results[1].text).toBe(false);

  for (const { id, changes } of results[0].runs) if (changes.state === "held") await world.belay("apply", id);
  expect(["a", "b", "c"].filter((file) => repo.has(file))).toHaveLength(3);
});

test("implement fails when a part is held because the branch has changed", async ({ world, model, repo }) => {
  model.on(/^Plan this/, answer({ stages: [["Make a"]] }));
  const leave = () => repo.git("checkout", "--quiet", "--orphan", "other") + repo.git("commit", "-m", "Other");
  model.on("Make", write("a", "made\n"), after(leave, say("Made.")));
  const { status, runs } = await run(world, "implement", "Goal");
  expect([runs[1].changes.state, status]).toEqual(["held", "failed"]);
});

test("review merges duplicates, keeps their wordings, and takes a focus", async ({ world, model, repo }) => {
  repo.write("README.md", "changed\n");
  const found = (...pairs: string[][]) => answer({ findings: pairs.map(([file, problem]) => ({ file, problem })) });
  const reviews = model.on("Review this change for correctness", found(["a", "Off by one."], ["b", "Leaks."]));
  model.on("Review this change for security", found(["./a", "off by  one"]));
  model.on("Review this change for tests", found(["a:3", "Skips the last."]));
  model.on("Group the findings", answer({ groups: [[1, 1, 2, 3, 99], []] }));
  const checks = model.on(/^Check this/, answer({ real: true, why: "seen" }));

  const { result, error, findings } = await run(world, "review", "the loop's bounds; $(x)");

  expect(result?.split("\n"), error).toEqual([
    "2 of 2 findings stand.",
    "- a: Off by one. Also reported as: Skips the last. (confirmed: seen)",
    "- b: Leaks. (confirmed: seen)",
  ]);
  expect([findings, checks.length]).toEqual([2, 2]);
  expect(asked(reviews[0])).toContain("Focus on: the loop's bounds; $(x)");
});

test("--fail-on-findings does not pass what was never reviewed", async ({ world, model, repo }) => {
  const gate = (input: string) => world.belay("workflow", "run", "review", input, "--fail-on-findings");
  expect((await gate("main")).code).toBe(0);
  expect(await gate("origin/main")).toMatchObject({ code: 1, stdout: expect.stringContaining("Git does not know") });
  expect(await gate('{"base": "gone"}')).toMatchObject({ code: 1, stderr: expect.stringContaining("Fetch it first") });

  // As from a variable that is not set.
  expect(await gate('{"base": ""}')).toMatchObject({ code: 1, stderr: expect.stringContaining('"base" is empty') });
  expect(await gate("")).toMatchObject({ code: 2, stderr: expect.stringContaining("input is empty") });
  const withFocus = '{"base": " ", "focus": "loops"}';
  expect(await gate(withFocus)).toMatchObject({ code: 1, stdout: expect.stringContaining('"base" is empty') });
  expect((await world.belay("workflow", "run", "review", withFocus)).code).toBe(0);

  repo.write("README.md", "changed\n");
  model.on("Review this change", answer({ findings: [] }));
  // A base that was not fetched must not pass as the focus of a review of something else.
  expect((await gate("origin/main")).code).toBe(1);
  model.on("Review this change for security", httpError(400));
  expect(await gate("main")).toMatchObject({ code: 1, stdout: expect.stringContaining("NOT REVIEWED") });
});

test("best-of varies its attempts, shows the judge their checks, and lands once", async ({ world, model, repo }) => {
  world.agent.write("models.json", twoProviders(model));
  model.on(/^Try.*approach: small/s, write("small", "made\n"), say("Made."));
  model.on(/^Try.*approach: bold/s, write("bold", "made\n"), say("Made."));
  const judge = model.on("Choose", inTurn(answer({ best: 2, why: "Bolder." }), answer({ best: 1, why: "Smaller." })));
  const input = { task: "Try", agent: "", approaches: ["small", "bold"], models: ["scripted/cheap", "other/spare"] };

  const { json } = await world.belay("workflow", "run", "best-of", JSON.stringify(input), "--verify", "true", "--json");

  expect(json.result, json.error).toMatch(/^Landed attempt 2/);
  const attempts = json.runs.slice(0, 2).map(({ name, agent, model }) => `${name} ${agent} ${model}`);
  expect(attempts.sort()).toEqual(["attempt 1 worker scripted/cheap", "attempt 2 worker other/spare"]);
  expect(asked(judge[0])).toMatch(/Candidate 1\nIts checks:.*verify passed.*Candidate 2\nIts checks:.*verify passed/s);
  expect((await resumeFlow(world)).json).toMatchObject({ replayed: 3, result: json.result });

  repo.write("README.md", "changed\n");
  expect((await resumeFlow(world)).json.result).toMatch(/^Landed attempt 2.*before the resume/);
  expect([judge.length, repo.has("small")]).toEqual([2, false]);
  expect((await run(world, "best-of", { ...input, models: "cheap" })).error).toContain('"models" must be a list');
});

sandboxTest.for(sample(["implement", "best-of"]))(
  "%s runs a builder, says at the top that nothing verified it, and gives its cost",
  async (name, { world, model }) => {
    model.on(/^Plan this/, answer({ stages: [["Make a"]] }));
    model.on(/^Make a/, call("bash", { command: "echo made > a" }), say("Made."));
    model.on(/^Choose/, answer({ best: 1, why: "It is first." }));
    const input = JSON.stringify({ task: "Make a", agent: "builder" });
    const { stdout, stderr } = await world.belay("workflow", "run", name, input);
    expect(stdout, stderr).toMatch(/^This work is not verified/);
    expect(stderr).toMatch(/^Workflow .*; not verified\n.*Changes applied: a\nCost: \$0\.\d+, for \d+ tokens/s);
  },
);
