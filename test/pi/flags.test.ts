import { resolve } from "node:path";
import { parseArgs } from "@earendil-works/pi-coding-agent";
import { expect, test } from "vitest";
import { flagsToPassOn } from "../../src/pi/flags.ts";

test.for([
  ["--session s -c hello --model m --api-key k --mode rpc @file", ""],
  ["-p hello -t read,bash -ne --no-mcp hello -e npm:guard", "-t read,bash -ne --no-mcp -e npm:guard"],
  ["--plan --level high --gate=on hello -- --tools x", "--plan --level=high --gate=on"],
  ["--offline hello", "--offline"],
  ["-e package.json", `-e ${resolve("package.json")}`],
  ["-xt src --skill src", `-xt src --skill ${resolve("src")}`],
] as const)("of the flags %j, a detached Pi gets those that shape rights", ([given, kept]) => {
  expect(flagsToPassOn({ parseArgs }, given.split(" ")).join(" ")).toBe(kept);
});

test("the trust that is added after the flags wins over the one that was typed", () => {
  expect(parseArgs([...flagsToPassOn({ parseArgs }, ["-a"]), "--no-approve"]).projectTrustOverride).toBe(false);
});
