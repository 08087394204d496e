import assert from "node:assert/strict";
import * as fc from "fast-check";
import { DEFAULT_SETTINGS, loadSettings } from "../../../src/config/settings.ts";
import { Refusal } from "../../../src/contract/refusal.ts";
import { grant } from "../../../src/rules/rights/grant.ts";
import { claim, orRefusal, put, scratch } from "../claim.ts";
import { floods, MEGABYTE, mutated, SAVED_AS, savedElsewhere, textOf } from "../texts.ts";

const HELD = ["read", "bash", "edit", "write"];

async function read(users: string | Buffer, projects = "") {
  put(scratch("belay.json"), users);
  put(scratch(".pi", "belay.json"), projects);
  const settings = await orRefusal(() => loadSettings(scratch(), scratch()));
  if (settings instanceof Refusal) {
    assert.match(settings.message, /^\S*belay\.json/);
    return { refusal: settings.message, tools: [] };
  }
  const { tools } = grant({ inheritTools: true }, {}, settings.policy.tools, { active: HELD, callable: HELD });
  return { settings, tools };
}

const SHARED = {
  timeoutMs: fc.nat(),
  maxTurns: fc.constantFrom(5, "7"),
  maxCost: fc.constantFrom(0, 0.5, 99),
  verify: fc.constantFrom('echo "a: b" // c', "a\\"),
  skills: fc.constant(["-a", "-./b"]),
};
const USERS = {
  ...SHARED,
  tools: fc.constantFrom(["+read", "-bash"], "-edit, -write"),
  sandbox: fc.record({ network: fc.boolean(), env: fc.constant(["CI"]) }),
  guards: fc.constant({ timeouts: false }),
  agentScope: fc.constant("user"),
  remote: fc.constant({ address: "localhost", git: "/runs.git" }),
};
const json = (value: unknown): string => JSON.stringify(value, null, 1);
const files = fc.record(USERS, { requiredKeys: [] }).map(json);
const oddFields = fc
  .tuple(
    fc.constantFrom(...Object.keys(USERS), "__proto__", "$schema"),
    fc.oneof(fc.jsonValue(), fc.constant({ toString: 1 })),
  )
  .map(([key, value]) => `{"${key}": ${json(value)}}`);

const FRAMES = [
  ...[
    "…",
    "{…}",
    '{"…": 1}',
    '{"…": 1, "…": 1}',
    '{"verify": "…"}',
    '{"maxCost": "…x"}',
    '{"tools": "…x"}',
    '{"tools": …}',
  ],
  ...['{"tools": ["-…x"]}', '{"tools": ["…x"]}', '{"skills": ["…x"]}', '{"remote": {"git": "a://…"}}'],
  ...['{"remote": {"address": "…!"}}', "{/*…*/}"],
];

export const claims = {
  "any file is refused by name, or gives limits that a timer can take": claim({
    inputs: fc.oneof(mutated(files), oddFields),
    async holds(text) {
      const { settings = DEFAULT_SETTINGS } = await read(text);
      for (const limit of [settings.timeoutMs ?? 1, settings.maxTurns])
        assert.ok(Number.isInteger(limit) && limit > 0 && limit < 2 ** 31);
    },
    runs: 1000,
  }),

  "a comment, line ends and encodings change nothing": claim({
    inputs: savedElsewhere(files),
    async holds({ text, form }) {
      const plain = await read(text);
      assert.deepEqual(await read(SAVED_AS[form](text)), plain);
      // Plain JSON has a faster reader of its own.
      assert.deepEqual((await read(`/* A remark */${text}`)).settings, plain.settings);
    },
  }),

  "a denial holds however it is written, and whatever the project says": claim({
    inputs: fc.tuple(
      fc.constantFrom("-", "- ", " -", "\u2013", "\u2212 "),
      fc.constantFrom("bash", "Bash", "Bash(rm:*)", "ba*"),
      fc.constantFrom('["@"]', '"read, @"', '["+bash", "@",]', '["@"], "tools": []', '["@"], "Tools": ["bash"]'),
      fc.oneof(files, mutated(fc.record(SHARED, { requiredKeys: [] }).map(json))),
    ),
    async holds([sign, name, list, projects]) {
      const users = `{"maxCost": 1, "tools": ${list.replace("@", sign + name)}}`;
      const { settings, tools } = await read(users, projects);
      assert.ok(!tools.includes("bash"));
      assert.ok(!settings || (settings.maxCost <= 1 && !settings.sandbox.network && !settings.remote));
    },
  }),

  "no large file blows up": claim({
    inputs: floods(FRAMES),
    examples: [
      ['{"tools": ["-a…x"]}', " ", MEGABYTE],
      ['{"tools": ["-a(…x"]}', " ", MEGABYTE],
      ['{"remote": {"git": "a://…"}}', ":", MEGABYTE],
      ['{"…": 1, "…": 1}', "a", MEGABYTE],
    ],
    holds: (flood) => read(textOf(flood)),
    runs: 10,
  }),
};
