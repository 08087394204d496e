import { describe, expect, inject, test } from "vitest";
import { check } from "./capped.ts";
import { claims as agents } from "./claims/agents.ts";
import { claims as broken } from "./claims/broken.ts";
import { claims as chains } from "./claims/chains.ts";
import { claims as settings } from "./claims/settings.ts";
import { claims as store } from "./claims/store.ts";

const scale = Number(process.env.FUZZ_SCALE ?? (inject("exhaustive") ? 1 : 0.1));
const moduleOf = (name: string) => new URL(`claims/${name}.ts`, import.meta.url);

for (const [subject, claims] of Object.entries({ agents, chains, settings, store })) {
  describe(subject, () => {
    // Each input has its own deadline, so a campaign may be as long as it likes.
    test.for(Object.keys(claims))("%s", { timeout: 0 }, (name) => check(moduleOf(subject), name, scale));
  });
}

const FAILURES: Record<keyof typeof broken, [caps: object, cause: RegExp]> = {
  "is false": [{}, /Counterexample: \[10\]/],
  backtracks: [{ ms: 200 }, /No end after 200 ms.*aaaa!/s],
  hoards: [{ megabytes: 64 }, /memory limit/],
};

test.for(Object.keys(broken))("a claim that %s fails, and says why", async (name) => {
  const [caps, cause] = FAILURES[name];
  await expect(check(moduleOf("broken"), name, 1, caps)).rejects.toThrow(cause);
});
