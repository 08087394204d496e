import * as fc from "fast-check";
import { expect, inject, test } from "vitest";
import { Refusal } from "../../src/contract/refusal.ts";
import { MODES } from "../../src/contract/run.ts";
import { identityOf, shortNames } from "../../src/rules/rights/extensions.ts";
import { grant } from "../../src/rules/rights/grant.ts";
import { matchesTool } from "../../src/rules/rights/tool-names.ts";

// Written out here, so that the rules are not checked against their own tables.
const READ = ["read", "grep", "find", "ls"];
const WRITE = ["edit", "write", "multi_file_edit"];
const SHELL = ["bash", "powershell", "jar_shell"];
const DELEGATION = [
  "belay_delegate",
  "belay_manage",
  "belay_workflow",
  "subagent",
  "Agent",
  "trellis_subagent",
  "jar_delegate",
  "jar_subagent",
  "jar_council",
];
const TOOLS = [
  ...READ,
  ...WRITE,
  ...SHELL,
  ...DELEGATION,
  "web_search",
  "deploy",
  "codemode",
  "mcp__db__get",
  "mcp__db__drop",
];

const entry = fc.constantFrom(
  ...TOOLS,
  "Read",
  "BASH",
  "Glob",
  "MultiEdit",
  "Bash(git diff:*)",
  "mcp__db__*",
  "mcp__db",
  "*",
  "belay_ask",
  "belay_git",
);
const entries = fc.array(entry, { maxLength: 4 });
const maybe = <T>(value: fc.Arbitrary<T>) => fc.oneof(fc.constant(undefined), value);
const rules = entries.map((some) => some.map((entry) => ({ entry, file: "belay.json" })));
const launch = fc.record({
  task: fc.record({
    mode: maybe(fc.constantFrom(...MODES)),
    inheritTools: maybe(fc.boolean()),
    tools: maybe(
      fc.array(
        fc.tuple(fc.constantFrom("", "+", "-"), entry).map((parts) => parts.join("")),
        { maxLength: 3 },
      ),
    ),
  }),
  profile: fc.record({
    mode: maybe(fc.constantFrom(...MODES)),
    isolate: fc.boolean(),
    inheritTools: fc.boolean(),
    readOnly: fc.constantFrom(false, false, false, true),
    tools: maybe(entries),
    addTools: entries,
    denyTools: entries,
  }),
  policy: fc.record({ allow: rules, deny: rules }),
  parent: fc
    .tuple(fc.subarray(TOOLS), fc.subarray(TOOLS))
    .map(([active, more]) => ({ active, callable: [...new Set([...active, ...more])] })),
});

function attempt({ task, profile, policy, parent }) {
  try {
    return grant(task, profile, policy, parent);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

const RUNS = inject("exhaustive") ? 3000 : 1000;

function always(name: string, check: (granted: ReturnType<typeof grant>, given, extra: string) => void) {
  test(name, async () => {
    let granting = 0;
    const property = fc.property(launch, entry, (given, extra) => {
      const granted = attempt(given);
      if (granted?.tools.length) granting++;
      if (granted) check(granted, given, extra);
    });
    await fc.assert(property, { seed: 4, numRuns: RUNS });
    expect(granting).toBeGreaterThan(RUNS / 3);
  });
}

always("no plan holds a capability that the parent lacks", ({ tools }, { parent }) => {
  const holds = (tool) =>
    (tool === "belay_git" ? SHELL : ([READ, WRITE].find((some) => some.includes(tool)) ?? [tool])).some((held) =>
      parent.callable.includes(held),
    );
  expect(tools.filter((tool) => tool !== "belay_ask" && !holds(tool))).toEqual([]);
});

always("no plan holds a delegation tool", ({ tools }) => {
  expect(tools.filter((tool) => DELEGATION.includes(tool))).toEqual([]);
});

always("an isolated child has no shell but the sandbox's", ({ mode, tools }) => {
  const allowed = { worktree: [], sandbox: ["bash"], inspect: ["bash"] }[mode] ?? SHELL;
  expect(tools.filter((tool) => SHELL.includes(tool) && !allowed.includes(tool))).toEqual([]);
});

always("an inspect child has no tool that edits", ({ mode, tools }) => {
  expect(tools.filter((tool) => mode === "inspect" && WRITE.includes(tool))).toEqual([]);
});

always("denying bash takes read-only git away, and asking for that refuses nothing", ({ tools }, given) => {
  const { task, profile, policy } = given;
  const denied = [...policy.deny.map(({ entry }) => entry), ...profile.denyTools];
  if (denied.includes("bash") || task.tools?.includes("-bash")) expect(tools).not.toContain("belay_git");
  if (task.tools?.some((written) => !written.startsWith("-")))
    expect(attempt({ ...given, task: { ...task, tools: [...task.tools, "belay_git"] } })).toBeDefined();
});

always("adding a denial never adds a tool", ({ mode, tools }, given, extra) => {
  const { task, profile, policy } = given;
  const stricter = [
    { ...given, policy: { ...policy, deny: [...policy.deny, { entry: extra, file: "belay.json" }] } },
    { ...given, profile: { ...profile, denyTools: [...profile.denyTools, extra] } },
    // Without a mode, read-only also chooses one, which has its own defaults.
    { ...given, profile: { ...profile, mode, readOnly: true } },
    { ...given, task: { ...task, tools: [...(task.tools ?? []), `-${extra}`] } },
  ];
  // An empty list is exact, and a list of denials alone is not, so those two are different requests.
  for (const next of task.tools?.length === 0 ? stricter.slice(0, -1) : stricter) {
    expect((attempt(next)?.tools ?? []).filter((tool) => !tools.includes(tool))).toEqual([]);
  }
});

always("a denied tool is never held, and every decision has a reason", ({ tools, decisions }, { policy, profile }) => {
  const denied = [...policy.deny.map(({ entry }) => entry), ...profile.denyTools];
  expect(tools.filter((tool) => denied.includes(tool))).toEqual([]);
  expect(decisions.filter(({ kept, rule }) => kept && rule).map(({ tool }) => tool)).toEqual(tools);
});

test.for([
  ["mcp__my-db__*", "mcp__my_db__get", true],
  ["mcp__db__*", "mcp__db2__get", false],
  ["*_search", "web_search", true],
  ["a*a", "a", false],
  ["read*", "read", true],
  ["READ", "read", true],
  ["re.d", "read", false],
])("the pattern %s matches %s: %s", ([pattern, tool, matches]) => {
  expect(matchesTool(pattern, tool)).toBe(matches);
});

test("every spelling of a package source is the same source", () => {
  const git = ["git:github.com/acme/pi-x@v1", "https://github.com/acme/pi-x.git", "git:git@github.com:acme/pi-x"];
  expect(new Set(git.map(identityOf)).size).toBe(1);
  expect(identityOf("npm:@acme/pi-x@1.2.3")).toBe(identityOf("npm:@acme/pi-x"));
  expect(shortNames("npm:@acme/pi-x@1")).toEqual(["@acme/pi-x", "pi-x"]);
  expect(shortNames("/home/a/extensions/notes/index.ts")).toEqual(["notes"]);
});
