// Examples of what a launch is granted. rights.test.ts has the rules that hold for every launch.
import { expect, test } from "vitest";
import { grant, type ProfileRights, type TaskRights } from "../../src/rules/rights/grant.ts";

const FULL = ["read", "bash", "edit", "write", "deploy"];

function granted(task: TaskRights, profile: ProfileRights = {}, { parent = FULL, denied = [] } = {}) {
  const policy = { allow: [], deny: denied.map((entry) => ({ entry, file: "belay.json" })) };
  return grant(task, profile, policy, { active: parent, callable: parent });
}

test.for([
  ["scout", ["read"]],
  ["fork", ["read"]],
  ["inspect", ["read", "bash"]],
  ["worktree", ["read", "edit", "write"]],
  ["sandbox", ["read", "bash", "edit", "write"]],
  ["direct", FULL],
] as const)("a %s child inherits %j", ([mode, tools]) => {
  expect(granted({ mode, inheritTools: true }).tools).toEqual([...tools, "belay_ask"]);
});

test.for(["scout", "fork"] as const)("a task that asks for a %s gets a reader, whatever its agent lists", (mode) => {
  expect(granted({ mode }, { tools: ["read", "write", "bash"] }).tools).toEqual(["read"]);
});

test("a parent that only reads can start a reader, and no writer", () => {
  const modes = ["scout", "fork", "inspect", "worktree", "sandbox", "direct"] as const;
  const [readers, writers] = [modes.slice(0, 3), modes.slice(3)];
  const start = (mode) => granted({ mode }, {}, { parent: ["read", "belay_delegate"] });

  for (const mode of readers) expect(start(mode).tools).toContain("read");
  for (const mode of writers) expect(() => start(mode)).toThrow("the parent has no tool that can");
});

test("a denied tool refuses the launch if the task names it in full, and is otherwise left out", () => {
  const denied = ["deploy"];

  expect(() => granted({ tools: ["read", "deploy"] }, {}, { denied })).toThrow(
    `"deploy" cannot be granted: the user's policy denies it (belay.json). Remove it from "tools".`,
  );
  expect(granted({ tools: ["read", "dep*"] }, {}, { denied }).tools).toEqual(["read"]);
  expect(granted({}, { tools: ["read", "deploy"] }, { denied }).tools).toEqual(["read"]);
});

test("a lost tool is a surprise only if the agent lists it and the task did not subtract it", () => {
  const surprises = ({ decisions }) => decisions.filter(({ surprising }) => surprising).map(({ tool }) => tool);

  expect(surprises(granted({ tools: ["-edit"] }, { tools: ["read", "bash", "edit"] }, { denied: ["bash"] }))).toEqual([
    "bash",
  ]);
  expect(surprises(granted({}, {}, { denied: ["bash"] }))).toEqual([]);
});

test("a list of denials alone subtracts from the defaults, and any other list is exact", () => {
  expect(granted({ tools: ["-bash"] }).tools).toEqual(["read", "edit", "write", "belay_ask"]);
  expect(granted({ tools: ["read", "-bash"] }).tools).toEqual(["read"]);
  expect(granted({ tools: [] }).tools).toEqual([]);
});
