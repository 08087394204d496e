import assert from "node:assert/strict";
import * as fc from "fast-check";
import { loadCatalog } from "../../../src/agents/load.ts";
import type { Profile } from "../../../src/agents/profile.ts";
import { promptList } from "../../../src/agents/prompt-list.ts";
import { DEFAULT_SETTINGS } from "../../../src/config/settings.ts";
import { Refusal } from "../../../src/contract/refusal.ts";
import { grant } from "../../../src/rules/rights/grant.ts";
import { assertClear, claim, orRefusal, put, scratch } from "../claim.ts";
import { floods, MEGABYTE, mutated, SAVED_AS, savedElsewhere, textOf } from "../texts.ts";

const HELD = ["read", "grep", "bash", "edit", "write", "mcp__db__query"];
const fileOf = (front: string): string => `---\n${front}\n---\nDo it.\n`;

/** Reads a file as a start of Pi and a launch do. A refused agent has no tools, and a scoped tool is left out. */
async function read(content: string | Buffer): Promise<{ profile: Profile; tools: readonly string[] }> {
  const file = put(scratch("agents", "a.md"), content);
  const home = scratch();
  assertClear(await promptList([{ path: scratch("agents") }], home));
  const sources = { agentDir: home, home, cwd: home, trusted: false, packages: [], extraDirs: "" };
  const { agents, problems } = await loadCatalog(sources, DEFAULT_SETTINGS);
  const profile = agents.find((agent) => agent.file === file);
  assert.ok(profile, "The agent has lost its place.");
  for (const { message } of problems) assertClear(message);
  if (profile.refusal) return { profile, tools: [] };
  const granted = await orRefusal(() => grant({}, profile, { allow: [], deny: [] }, { active: HELD, callable: HELD }));
  return { profile, tools: granted instanceof Refusal ? [] : granted.tools.filter((tool) => !granted.scopes?.[tool]) };
}

const names = fc.subarray([...HELD, "Read", "Glob", "WebFetch", "Bash(git diff:*)", "mcp__db", "*"], { minLength: 1 });
const LISTS: ((items: string[]) => string)[] = [
  (items) => ` ${items.join(", ")}`,
  (items) => ` "${items.join(" ")}"`,
  (items) => ` ${JSON.stringify(items)}`,
  (items) => ` [${items.join(", ")}] # a remark`,
  (items) => items.map((item) => `\n  - ${item}`).join(""),
  (items) => items.map((item) => `\n- "${item}"`).join(""),
  (items) => items.map((item) => `\n\t- ${item}`).join(""),
  (items) => ` >\n  ${items.join("\n  ")}`,
];
const listOf = (items: fc.Arbitrary<string[]>) =>
  fc.tuple(fc.constantFrom(...LISTS), items).map(([form, list]) => form(list));
const keyed = (keys: string[], values: fc.Arbitrary<string>) =>
  fc.tuple(fc.constantFrom(...keys), values).map(([key, value]) => `${key}:${value}`);

const OTHERS = [
  ...["name: helper", "description: Use when: it breaks", "description: |\n  One\n  two", "color: red", "# A remark"],
  ...["model: sonnet", "thinking: high", "maxTurns: 5", 'turnBudget: {"maxTurns": 7}', "mode: direct", "verify: true"],
  ...["isolation: worktree", "skills: a, ./b", "extensions: [web]", "permission: allow", "tools:\n  bash: true"],
  ...['permission:\n  bash:\n    "*": allow', "evidence:\n  mode: warn\n  artifacts: a/*.md", "readOnly: false"],
];
const field = fc.oneof(fc.constantFrom(...OTHERS), keyed(["tools", "allowed-tools"], listOf(names)));
const fields = fc.array(field, { maxLength: 3 }).map((lines) => lines.join("\n"));

/** The ways of every dialect to keep `tool` from an agent. */
const denialOf = (tool: string) =>
  fc.oneof(
    keyed(
      ["disallowedTools", "exclude_tools", "Denied-Tools"],
      listOf(fc.constantFrom([tool], ["ls", tool.toUpperCase()], [`${tool}(rm:*)`, "ls"])),
    ),
    keyed(["tools", "allowedTools"], listOf(fc.constantFrom(["read"], [`-${tool}`], ["all", `\u2013${tool}`]))),
    keyed(["tools"], fc.constantFrom(`\n  ${tool}: false`, `\n\t${tool}: no`, ` {"*": false, read: true}`, " none")),
    keyed(["permission"], fc.constantFrom(`\n  ${tool}: deny`, `\n  ${tool}:\n    "x *": ask`, " deny")),
    fc.constantFrom("readOnly: true", "permissionMode: plan", "enabled: false"),
  );
const denial = fc
  .constantFrom("bash", "edit", "write", "mcp__db__query")
  .chain((tool) => fc.record({ tool: fc.constant(tool), line: denialOf(tool) }));
const files = fc.tuple(fields, denial).map(([others, { line }]) => fileOf(`${others}\n${line}`));

const KEYS = [
  ...["name", "description", "tools", "disallowedTools", "permission", "readOnly", "permissionMode", "enabled", "mode"],
  ...["turnBudget", "isolation", "model", "thinking", "skills", "extensions", "verify", "evidence", "hooks", "other"],
];
const oddValue = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }).map((value) => ` ${JSON.stringify(value)}`),
  fc.constantFrom(" &a [*a]", " &a {a: *a}", " {toString: 1}", " [{toString: 1}]", " {a: {toString: 1}}", " .nan"),
  fc.constantFrom(
    " !!set {a}",
    " !!binary aGk=",
    " !!omap [a: 1]",
    " !!timestamp 2001-01-01",
    " {mode: {toString: 1}}",
  ),
);

const FRAMES = [
  ...["…", "---\n…", "---\nname: a\n---\n…"],
  ...[
    ...["…", "…x", "…: 1", "name: a: b\n…x", "description: a: b…x", 'description: "…x', "tools: a…x", "tools: […]"],
    ...["tools: '…x'", "tools: '…'\nallowedTools: '…'", "tools: {'…x': false}", "disallowedTools: '…x'"],
    ...["permission:\n  …: deny", "skills: '…x'", "extensions: '…'\nExtensions: '…'", "maxTurns: '…x'"],
    "evidence:\n  artifacts: '…x'",
  ].map(fileOf),
];

export const claims = {
  "any file is read or refused in clear words": claim({
    inputs: fc.oneof(mutated(files), keyed(KEYS, oddValue).map(fileOf), fc.uint8Array().map(Buffer.from)),
    holds: read,
    runs: 600,
  }),

  "a denial holds in every spelling, whatever is granted beside it": claim({
    inputs: fc.tuple(fields, denial, fields),
    async holds([before, { tool, line }, after]) {
      const { tools } = await read(fileOf([before, line, after].join("\n")));
      assert.ok(!tools.includes(tool), `It has ${tool}.`);
    },
  }),

  "a slip in another line never costs a denial": claim({
    // A line of dashes ends the front matter.
    inputs: fc.tuple(mutated(fields), denial, mutated(fields)).filter(([before]) => !/^---+\s*$/m.test(before)),
    async holds([before, { tool, line }, after]) {
      const { tools } = await read(fileOf([before, line, "color: red", after].join("\n")));
      assert.ok(!tools.includes(tool), `It has ${tool}.`);
    },
    runs: 600,
  }),

  "a list of tools grants the same in every form": claim({
    inputs: fc.subarray(HELD, { minLength: 1 }).chain((list) => fc.tuple(fc.constant(list), listOf(fc.constant(list)))),
    async holds([list, written]) {
      assert.deepEqual((await read(fileOf(`tools:${written}`))).tools, list);
    },
    runs: 100,
  }),

  "line ends and encodings change nothing": claim({
    inputs: savedElsewhere(files),
    holds: async ({ text, form }) => assert.deepEqual(await read(SAVED_AS[form](text)), await read(text)),
    runs: 150,
  }),

  "no large file blows up": claim({
    inputs: floods(FRAMES, [MEGABYTE, 31_000]),
    examples: [
      [fileOf("…"), "a№: 1\n", MEGABYTE],
      [fileOf("name: a: b\n…x"), "\t", 31_000],
      [fileOf("tools: '…x'"), " ", MEGABYTE],
      [fileOf("tools: '…'\nallowedTools: '…'"), "a№,", 31_000],
      [fileOf("permission:\n  …: maybe"), "a", 31_000],
    ],
    holds: (flood) => read(textOf(flood)),
    runs: 20,
  }),
};
