import { describe, expect, onTestFinished } from "vitest";
import { bash, call, httpError, type ModelRequest, say } from "../../src/testing/index.ts";
import { holdPoint } from "../support/commands.ts";
import { test as base, delegate, inBackground, manage } from "../support/fake/embedded.ts";
import { sample } from "../support/sample.ts";
import { MODELS, modelsJson, sharedPrefix } from "../support/wires/index.ts";

const test = base.extend({
  world: async ({ world }, use) => {
    world.agent.write("models.json", modelsJson(world.model));
    await use(world);
  },
});

const read = call("read", { path: "README.md" });
const lastText = ({ messages }: ModelRequest) => messages.at(-1).text;
const inAnHour = () => Math.floor(Date.now() / 1000) + 3600;

describe.for(sample(Object.entries(MODELS), 4))("on %s", ([, model]) => {
  const args = ["--model", model];

  test("a child is steered, paused and resumed, and its answer fits its schema", async ({ world, repo }) => {
    const hold = holdPoint(world.folder("hold"));
    const child = world.script(bash(`echo a > f; ${hold.command}`));
    const cached = { tokens: { input: 100, output: 10, cached: 80 } };
    const resumed = world.model.on(/Count them/, read, say('{"count": 1}', cached));
    const schema = { type: "object", required: ["count"] };
    const whenHeld = async () => {
      await hold.reached();
      return manage("steer", "last", { message: "Count them." });
    };
    const pause = () => {
      const timer = setTimeout(() => hold.release(), 300);
      onTestFinished(() => clearTimeout(timer));
      return manage("pause", "last");
    };

    const { results } = await world.pi(
      [inBackground({ task: child.task, schema }), whenHeld, pause, manage("resume", "last")],
      { args },
    );

    expect(results[2].run).toMatchObject({ status: "paused", model });
    expect(results[3].run).toMatchObject({ status: "completed", output: { count: 1 }, usage: { cachedTokens: 80 } });
    expect(results[3].text).toMatch(/\d+% cached/);
    expect(resumed).toHaveLength(2);
    expect(repo.read("f")).toBe("a\n");
  });

  test("a fork sends its parent's prefix and cache key, and cannot call what it was not granted", async ({
    world,
    repo,
  }) => {
    const child = world.script(bash("touch made"), read, say("Seen."));
    const aside = world.model.on("Why?", say("Because."));

    const pi = await world.pi(
      [read, delegate({ task: child.task, mode: "fork" }), manage("ask", "last", { message: "Why?" })],
      { args },
    );

    const parent = pi.requests[1];
    for (const request of child.requests) expect(sharedPrefix(parent, request)).toBeGreaterThan(0.99);
    expect(child.requests[0].body.prompt_cache_key).toBe(parent.body.prompt_cache_key);
    expect(JSON.stringify(child.requests[0].messages)).toContain("You are a subagent.");
    expect(lastText(child.requests[1])).toContain('"bash" was not granted to you');
    expect(lastText(child.requests[2])).toContain("hello");
    expect(repo.has("made")).toBe(false);
    expect(pi.results[1].run).toMatchObject({
      status: "completed",
      tools: ["read", "grep", "find", "ls", "belay_ask"],
    });
    expect(sharedPrefix(child.requests[2], aside[0])).toBeGreaterThan(0.99);
  });

  test("siblings share their prompt up to their own folder, and a side question shares its run's prefix", async ({
    world,
    repo,
  }) => {
    repo.commit({ "AGENTS.md": "Be brief.\n".repeat(50) });
    const [one, two] = [world.script(read, say("One.")), world.script(say("Two."))];
    const aside = world.model.on("Why?", call("write", { path: "made", content: "x" }), say("Because."));
    const tasks = [one, two].map(({ task }, at) => ({ task, agent: "worker", name: `w${at}` }));

    const { results } = await world.pi([delegate(...tasks), manage("ask", "w0", { message: "Why?" })], { args });

    const [first, second] = [one.requests[0], two.requests[0]];
    expect(first.system.split("<cwd>")[0]).toBe(second.system.split("<cwd>")[0]);
    expect(first.system).toContain(results[0].run.id);
    expect(first.body.prompt_cache_key).toBe(second.body.prompt_cache_key);
    const cachedBlocks = ({ body }: ModelRequest) => body.system?.filter((block) => block.cache_control);
    expect(cachedBlocks(first)).toEqual(cachedBlocks(second));
    expect(sharedPrefix(one.requests[1], aside[0])).toBeGreaterThan(0.99);
    expect(aside[0].body.prompt_cache_key).toBe(first.body.prompt_cache_key);
    expect(lastText(aside[1])).toContain('"write" was not granted to you');
  });

  for (const [name, other] of sample(
    Object.entries(MODELS).filter(([, other]) => other !== model),
    3,
  ))
    test(`a fallback on ${name} takes over in the middle of the transcript`, async ({ world }) => {
      world.settings({ fallbackModels: [other] });
      const isFirst = (request: ModelRequest) => model.endsWith(request.model);
      const child = world.script(
        read,
        (request) => (isFirst(request) ? httpError(429, "Your usage limit is reached.") : read),
        say("Read."),
      );

      const { run } = await world.delegate({ task: child.task, mode: "scout", model });

      expect(run).toMatchObject({
        status: "completed",
        answer: "Read.",
        model: other,
        warnings: [{ code: "model-fallback" }],
      });
      expect(child.requests.map(isFirst)).toEqual([true, true, false, false]);
    });
});

// As each service sends it, through the client that Pi uses for that service.
const LIMITS = {
  "Anthropic's plan": [
    MODELS["Anthropic Messages"],
    () => ({
      status: 429,
      headers: {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": `${inAnHour()}`,
      },
      body: {
        type: "error",
        error: { type: "rate_limit_error", message: "This request would exceed your account's rate limit." },
      },
    }),
  ],
  OpenAI: [
    MODELS["OpenAI Responses"],
    () => ({
      status: 429,
      headers: {
        "x-ratelimit-remaining-requests": "0",
        "x-ratelimit-reset-requests": "59m59.5s",
        "x-ratelimit-reset-tokens": "2s",
      },
      body: {
        error: { message: "Rate limit reached for gpt-5.5 on requests per day (RPD).", code: "rate_limit_exceeded" },
      },
    }),
  ],
  Google: [
    MODELS.Gemini,
    () => ({
      status: 429,
      body: {
        error: {
          code: 429,
          status: "RESOURCE_EXHAUSTED",
          message: "You exceeded your current quota, please check your plan and billing details.",
          details: [{ retryDelay: "3600s" }],
        },
      },
    }),
  ],
  OpenRouter: [
    MODELS["chat completions"],
    () => ({
      status: 429,
      body: {
        error: {
          code: 429,
          message: "Rate limit exceeded: free-models-per-day.",
          metadata: { headers: { "X-RateLimit-Reset": `${inAnHour()}000` } },
        },
      },
    }),
  ],
};

test.for(sample(Object.entries(LIMITS), 2))(
  "a limit of %s is asked once, and its end is read",
  async ([, [model, error]], { world }) => {
    const child = world.script(() => ({ error: error() }));

    const { run } = await world.delegate({ task: child.task, mode: "scout", model });

    expect(run).toMatchObject({ status: "failed", reason: "provider" });
    expect((Date.parse(run.retryAt) - Date.now()) / 60_000).toBeCloseTo(60, 0);
    expect(child.requests).toHaveLength(1);
  },
);

test("a passing 429 is left to Pi's own retries, and no fallback takes over", async ({ world }) => {
  world.settings({ fallbackModels: [MODELS.Gemini] });
  const child = world.script(() => (child.requests.length < 2 ? httpError(429, "Too many requests") : say("Fine.")));

  const { run } = await world.delegate({ task: child.task, mode: "scout" });

  expect(run).toMatchObject({ status: "completed", model: "scripted/scripted", warnings: [] });
});

test("a commentary message before the final JSON is no part of the answer", async ({ world }) => {
  const child = world.script(say('COMMENTARY: I will send {"count": "soon"} and then [the rest].\n{"count": 2}'));

  const { run } = await world.delegate({
    task: child.task,
    mode: "scout",
    model: MODELS["OpenAI Responses"],
    schema: { type: "object" },
  });

  expect(run).toMatchObject({ status: "completed", answer: '{"count": 2}', output: { count: 2 } });
});

test("a final answer past the threshold for compaction lands with no request for a summary", async ({
  world,
  repo,
}) => {
  const write = call("write", { path: "f", content: "words ".repeat(30_000) });
  const child = world.script(write, say("Written.", { tokens: { input: 1_990_000, output: 10 } }));

  const pi = await world.pi([delegate({ task: child.task, mode: "worktree" })]);

  expect(pi.results[0].run).toMatchObject({ status: "completed", changes: { state: "applied" } });
  expect(repo.has("f")).toBe(true);
  expect(world.model.requests).toHaveLength(pi.requests.length + 2);
});

test("a fork keeps a prompt that an extension has forced, and gets its own tools once it keeps asking for others", async ({
  world,
}) => {
  world.extension("force", 'pi.on("before_agent_start", () => ({ systemPrompt: "Forced." }));');
  const child = world.script(bash("ls"), bash("ls ."), say("Seen."));

  const pi = await world.pi([delegate({ task: child.task, mode: "fork" })]);

  expect(child.requests[1].system).toBe("Forced.");
  expect(sharedPrefix(pi.requests[0], child.requests[1])).toBeGreaterThan(0.99);
  expect(child.requests[2].tools.sort()).toEqual(["belay_ask", "find", "grep", "ls", "read"]);
});

test("the server refuses a transcript that the real services refuse", async ({ model }) => {
  const post = (path: string, body: object) =>
    fetch(`${model.url}${path}`, { method: "POST", body: JSON.stringify(body) }).then((reply) => reply.text());
  const unanswered = [
    [
      "/messages",
      {
        max_tokens: 1,
        messages: [
          { role: "user", content: "a" },
          { role: "assistant", content: [{ type: "tool_use", id: "t" }] },
          { role: "user", content: "b" },
        ],
      },
      "tool_result",
    ],
    ["/responses", { input: [{ type: "function_call", call_id: "c" }] }, "No tool output"],
    [
      "/models/m:streamGenerateContent",
      {
        contents: [
          { role: "user", parts: [{ text: "a" }] },
          { role: "model", parts: [{ functionCall: {} }] },
          { role: "user", parts: [{ text: "b" }] },
        ],
      },
      "function response parts",
    ],
  ] as const;

  for (const [path, body, refusal] of unanswered) expect(await post(path, body)).toContain(refusal);
});
