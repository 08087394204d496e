import { expect, test } from "vitest";
import { shareOf } from "../../src/rules/budget.ts";

test("runs share what is left under each cap that is set", () => {
  const spend = { tokens: 40, cost: 3 };
  expect(shareOf(spend, { maxTokens: 100 }, 3)).toEqual({ tokens: 20, cost: undefined });
  expect(shareOf(spend, { maxCost: 2 }, 0)).toEqual({ tokens: undefined, cost: 0 });
});
