import * as fc from "fast-check";
import { expect, test } from "vitest";
import { causeOf } from "../../src/rules/providers/failure.ts";
import { admission, NO_LIMITS, withAnswer, withLimit } from "../../src/rules/providers/limits.ts";

const NOW = Date.parse("2026-03-02T10:00:00Z");
const inSeconds = (seconds: number) => `${NOW / 1000 + seconds}`;

// The name, the status, the message, the headers, then the kind and the seconds until its end.
test.for([
  ["Anthropic, for a minute", 429, '429 {"type":"rate_limit_error"}', { "retry-after": "4" }, "throttle", 4],
  [
    "Anthropic's tokens",
    429,
    "429 rate_limit_error",
    {
      "anthropic-ratelimit-tokens-remaining": "0",
      "anthropic-ratelimit-tokens-reset": "2026-03-02T10:00:50Z",
      "anthropic-ratelimit-requests-remaining": "9",
      "anthropic-ratelimit-requests-reset": "2026-03-02T11:00:00Z",
    },
    "limit",
    50,
  ],
  [
    "Anthropic's plan, in its later window",
    429,
    "429 rate_limit_error",
    {
      "anthropic-ratelimit-unified-status": "rejected",
      "anthropic-ratelimit-unified-5h-status": "rejected",
      "anthropic-ratelimit-unified-5h-reset": inSeconds(100),
      "anthropic-ratelimit-unified-7d-status": "rejected",
      "anthropic-ratelimit-unified-7d-reset": inSeconds(9000),
      "anthropic-ratelimit-unified-overage-status": "rejected",
      "anthropic-ratelimit-unified-overage-reset": inSeconds(99_000),
    },
    "limit",
    9000,
  ],
  [
    "Anthropic's monthly cap",
    400,
    "400 You have reached your specified API usage limits. You will regain access on 2026-03-03 at 00:00 UTC.",
    {},
    "limit",
    50_400,
  ],
  ["Anthropic's balance", 400, "400 Your credit balance is too low to access the Anthropic API.", {}, "balance"],
  ["Anthropic, overloaded", 529, "529 overloaded_error", {}, "outage"],
  ["Anthropic, overloaded in the stream", 200, '{"type":"error","error":{"type":"overloaded_error"}}', {}, "outage"],
  [
    "OpenAI, in words",
    429,
    "Rate limit reached on tokens per min (TPM). Please try again in 6m0.5s.",
    {},
    "limit",
    360.5,
  ],
  ["OpenAI, for a moment", 429, "Rate limit reached. Please try again in 120ms.", {}, "throttle", 0.12],
  [
    "OpenAI's balance",
    429,
    '429: {"message":"You exceeded your current quota, please check your plan and billing details.","code":"insufficient_quota"}',
    {},
    "balance",
  ],
  ["Codex", 429, "You have hit your ChatGPT usage limit (plus plan). Try again in ~95 min.", {}, "limit", 5700],
  [
    "Codex's headers",
    429,
    "You have hit your ChatGPT usage limit.",
    {
      "x-codex-primary-used-percent": "100",
      "x-codex-primary-reset-at": inSeconds(777),
      "x-codex-secondary-used-percent": "40",
      "x-codex-secondary-reset-at": inSeconds(99_000),
    },
    "limit",
    777,
  ],
  [
    "Codex, over a WebSocket",
    undefined,
    `Codex error: The usage limit has been reached {"resets_at":${inSeconds(600)}}`,
    {},
    "limit",
    600,
  ],
  [
    "Google, for a minute",
    429,
    String.raw`You exceeded your current quota, please check your plan and billing details. \"retryDelay\": \"34s\"`,
    {},
    "limit",
    34,
  ],
  [
    "Google, for the day",
    429,
    'GenerateRequestsPerDayPerProjectPerModel-FreeTier "retryDelay": "34s"',
    {},
    "limit",
    22 * 3600,
  ],
  [
    "Google's plan",
    undefined,
    "429 You've reached your monthly Google AI Ultra allowance. Resets in 3d 4h.",
    {},
    "limit",
    76 * 3600,
  ],
  ["Google, for a model outside the plan", 429, "Quota exceeded for metric: requests, limit: 0", {}, "balance"],
  [
    "OpenRouter's day",
    429,
    "429 Rate limit exceeded: free-models-per-day",
    { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${NOW + 5_000_000}` },
    "limit",
    5000,
  ],
  ["OpenRouter's balance", 402, "402 This request requires more credits.", {}, "balance"],
  ["a date in Retry-After", 429, "429", { "retry-after": "Mon, 02 Mar 2026 11:00:00 GMT" }, "limit", 3600],
  ["plain words", 429, "429 Try again in 20 seconds", {}, "limit", 20],
  ["an end that makes no sense", 429, "429 Daily limit", { "retry-after": "99999999" }, "limit"],
  ["a bare 429", 429, "429 status code (no body)", {}, "throttle"],
  ["no network", undefined, "Connection error.: connect ECONNREFUSED", {}, "outage"],
  ["a wrong key", 401, "401 invalid x-api-key", {}, "request"],
  ["a request that names a rate limit", 400, "400 tools.0.name: rate_limit is reserved", {}, "request"],
] as const)("%s", ([, status, message, headers, kind, seconds]) => {
  const { endsAt, ...cause } = causeOf({ status, message, headers, retriesForMs: 14_000 }, NOW);

  expect({ ...cause, seconds: endsAt && (endsAt - NOW) / 1000 }).toEqual({ kind, seconds });
});

test("whatever the provider says, probes that no one asked for are a minute apart, and one follows each end within a minute", async () => {
  const ends = fc.array(fc.option(fc.integer({ min: 0, max: 7_200_000 }), { nil: undefined }), {
    minLength: 2,
    maxLength: 12,
  });
  const asker = { model: "p/model", isFallback: false, askedAt: 0 };
  const holds = (spans: (number | undefined)[]) => {
    let [known, now] = [NO_LIMITS, NOW];
    for (const [index, span] of spans.entries()) {
      known = withLimit(
        known,
        { model: asker.model, error: "", endsAt: span === undefined ? span : now + span, wasProbe: index > 0 },
        now,
      );
      const waitMs = known.limits[asker.model].retryAt - now;
      if (index) expect(waitMs).toBeGreaterThanOrEqual(60_000);
      expect(waitMs).toBeLessThanOrEqual(span === undefined ? 900_000 : span + 60_000);
      if (waitMs) expect(admission(known, asker, now + waitMs - 1)).toHaveProperty("retryAt");
      now += waitMs;
      expect(admission(known, asker, now)).toBe("probe");
    }
    expect(admission(withAnswer(known, asker.model), asker, now)).toBe("send");
  };
  await fc.assert(fc.property(ends, holds), { seed: 1 });
});

test("a limit holds a provider's other models, unless it names its own, one has answered, or one is a fallback", () => {
  const limit = (error: string) =>
    withLimit(NO_LIMITS, { model: "p/big", error, endsAt: NOW + 1000, wasProbe: false }, NOW);
  const other = { model: "p/small", isFallback: false, askedAt: 0 };

  expect(admission(limit("Over."), other, NOW)).toHaveProperty("retryAt", NOW + 1000);
  expect(admission(limit("Over, for big."), other, NOW)).toBe("send");
  expect(admission(withAnswer(limit("Over."), other.model), other, NOW)).toBe("send");
  expect(admission(limit("Over."), { ...other, isFallback: true }, NOW)).toBe("probe");
  expect(admission(limit("Over."), { ...other, askedAt: NOW + 1 }, NOW + 2)).toBe("probe");
});
