import { expect, test } from "vitest";
import { canWrite } from "../../src/rules/rights/capability.ts";

test("a tool that Belay does not know makes a writer, whatever its name or the mode says", () => {
  const reading = ["read", "grep", "web_search", "belay_git", "belay_ask"];
  for (const mode of ["scout", "inspect", "direct"] as const) {
    expect(canWrite({ mode, tools: reading })).toBe(false);
    for (const tool of ["read_only_lookup", "mcp__docs__get", "edit"])
      expect(canWrite({ mode, tools: [...reading, tool] }), `${tool} in ${mode}`).toBe(true);
  }
  expect(canWrite({ mode: "inspect", tools: ["bash"] })).toBe(false);
  expect(canWrite({ mode: "scout", tools: ["bash"] })).toBe(true);
});
