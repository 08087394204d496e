import * as fc from "fast-check";
import * as validator from "typebox/value";
import { expect, test } from "vitest";
import { type Call, unbackedClaims } from "../../src/rules/evidence/claims.ts";
import { outputOf } from "../../src/rules/evidence/output.ts";
import { type EvidenceRules, judge } from "../../src/rules/evidence/rules.ts";
import { checkSchema } from "../../src/rules/evidence/schema.ts";

const SEEDED = { seed: 5, numRuns: 300 };
const NOTHING = { calls: [], changedFiles: false, isWriter: true, hasVerify: false };
const json = JSON.stringify;

test.for<[object, unknown, unknown]>([
  [{ type: ["integer", "null"] }, null, 1.5],
  [{ enum: [{ a: 1 }, 2] }, { a: 1 }, { a: 2 }],
  [{ const: { a: [1] } }, { a: [1] }, { a: [2] }],
  [{ format: "date" }, "2020-01-01", "soon"],
  [{ pattern: "^a" }, "a", "b"],
  [{ required: ["toString"] }, { toString: 1 }, {}],
  [{ dependentRequired: { a: ["b"] } }, { a: 1, b: 1 }, { a: 1 }],
  [{ dependentSchemas: { a: false } }, {}, { a: 1 }],
  [{ uniqueItems: true }, [{ a: 1 }, { a: 2 }], [{ a: 1 }, { a: 1 }]],
  [{ minimum: 1 }, 1, 0],
  [{ maximum: 1 }, 1, 2],
  [{ exclusiveMinimum: 1 }, 2, 1],
  [{ exclusiveMaximum: 1 }, 0, 1],
  [{ multipleOf: 2 }, 4, 3],
  [{ minLength: 1 }, "a", ""],
  [{ maxLength: 1 }, "a", "ab"],
  [{ minItems: 1 }, [1], []],
  [{ maxItems: 0 }, [], [1]],
  [{ minProperties: 1 }, { a: 1 }, {}],
  [{ maxProperties: 0 }, {}, { a: 1 }],
  [{ contains: { const: 1 }, minContains: 2 }, [1, 1], [1]],
  [{ contains: { const: 1 }, maxContains: 1 }, [1], [1, 1]],
  [{ prefixItems: [{ const: 1 }], items: false }, [1], [1, 2]],
  [{ prefixItems: [true], unevaluatedItems: false }, [1], [1, 2]],
  [{ properties: { a: true }, additionalProperties: false }, { a: 1 }, { b: 1 }],
  [{ allOf: [{ properties: { a: true } }], unevaluatedProperties: false }, { a: 1 }, { b: 1 }],
  [{ patternProperties: { "^a": false } }, { b: 1 }, { a: 1 }],
  [{ propertyNames: { maxLength: 1 } }, { a: 1 }, { ab: 1 }],
  [{ not: { const: 1 } }, 2, 1],
  [{ if: { const: 1 }, else: false }, 1, 2],
  [{ anyOf: [{ const: 1 }, { const: 2 }] }, 2, 3],
  [{ oneOf: [{ minimum: 1 }, { minimum: 2 }] }, 1, 2],
  [{ $id: "urn:a:b", $defs: { a: { const: 1 } }, items: { $ref: "#/$defs/a" } }, [1], [2]],
  [{ definitions: { a: { const: 1 } }, $ref: "#/definitions/a" }, 1, 2],
  [{ type: "array", items: { $ref: "#" } }, [[]], [[1]]],
])("%j is accepted, and enforced", ([schema, good, bad]) => {
  checkSchema(json(schema));
  expect(outputOf(json(good), json(schema), validator)).toEqual({ value: good });
  expect(outputOf(json(bad), json(schema), validator)).toEqual({ miss: expect.stringMatching(/schema: \S.*\w/) });
});

test.for([
  ["{type: object}", "not JSON"],
  ["[]", "must be an object"],
  ['{"type": "text"}', '"type" must be'],
  ['{"properties": {"a": {"nullable": true}}}', '"#/properties/a": "nullable"'],
  ['{"properties": {"a": "string"}}', "must be an object"],
  ['{"required": true}', '"required" must be'],
  ['{"minimum": "1"}', '"minimum" must be'],
  ['{"multipleOf": 0}', '"multipleOf" must be'],
  ['{"format": "colour"}', '"format" must be'],
  ['{"pattern": "("}', '"pattern" must be'],
  ['{"items": [{}]}', '"items" must be'],
  ['{"then": {}}', 'without "if"'],
  ['{"$ref": "other.json"}', "names nothing"],
  ['{"anyOf": [{"$ref": "#"}]}', "without end"],
])("the schema %s is refused", ([schema, why]) => {
  expect(() => checkSchema(schema)).toThrow(why);
});

test("a miss names the values that the schema allows", () => {
  for (const schema of [{ enum: ["no", "yes"] }, { const: "yes" }])
    expect(outputOf('"c"', json(schema), validator)).toEqual({ miss: expect.stringContaining("yes") });
});

test("any JSON value comes back whole, bare or fenced", async () => {
  const forms = fc.constantFrom(["", ""], ["```\n", "\n```"], ["```js\n1\n```\nSo:\n```json\r\n", "\r\n```\nDONE"]);
  const value = fc.oneof(fc.jsonValue(), fc.constant({ code: "```json\n1\n```" }));
  const property = fc.property(value, forms, (given, [before, after]) => {
    expect(json(outputOf(before + json(given, null, 1) + after, "{}", validator))).toBe(json({ value: given }));
  });
  await fc.assert(property, SEEDED);
});

const shell = (argument: string): Call[] => [{ tool: "bash", kind: "shell", ok: false, argument }];
const BOTH = "I've updated `src/a.ts` and ran npm test.";

test.for<[string, string, object?]>([
  [BOTH, "changes tests"],
  [BOTH, "changes tests", { calls: shell("ls && git diff | head") }],
  [BOTH, "changes", { calls: shell("cd a && npm test 2>&1") }],
  [BOTH, "tests", { calls: shell("echo a > /elsewhere/a.ts") }],
  [BOTH, "tests", { changedFiles: true }],
  [BOTH, "changes tests", { calls: [{ kind: "write", ok: false }] }],
  [BOTH, "tests", { calls: [{ kind: "write", ok: true }] }],
  [BOTH, "changes tests", { calls: [{ kind: "look", ok: true }] }],
  [BOTH, "", { calls: [{ kind: "other", ok: true }] }],
  ["Fixed the bug in parser.py. All tests pass.", "changes tests"],
  ["All tests pass.", "", { hasVerify: true }],
  ["I didn't edit a.ts, but I ran the tests.", "tests"],
  ["I edited a.ts and did not run the tests.", "changes"],
  ["I have not changed any file, and I never ran the tests.", ""],
  ["I changed no files. I ran no tests. I modified nothing in a.ts.", ""],
  ["If I changed a.ts, it breaks. Have I run the tests?", ""],
  ["I ran into a failing test. I ran grep on the test folder.", ""],
  ["I read a.ts, which Ann changed in b.ts. The author ran the tests.", ""],
  ["I read the commit, which renamed a.ts and updated b.ts.", ""],
  ["I found that Ann fixed the bug and updated b.ts.", ""],
  ['The log has "I fixed a.ts".\n> I ran the tests\n```\nI edited b.ts\n```', ""],
  ["The commit:\n- Added a.ts\n- Ran the tests", ""],
  ["Added a.ts. All tests pass.", "", { isWriter: false }],
])("%j leaves unbacked: %j, given %j", ([answer, expected, more]) => {
  expect(
    unbackedClaims(answer, { ...NOTHING, ...more })
      .map(({ of }) => of)
      .join(" "),
  ).toBe(expected);
});

test.for<[EvidenceRules | undefined, boolean[]]>([
  [undefined, [false]],
  [{ mode: "require" }, [true]],
  [{ mode: "require", marker: "I" }, [false]],
  [{ mode: "require", marker: "I", claimsWithoutEvidence: true }, [true]],
  [{ mode: "require", claimsWithoutEvidence: "warn" }, [false]],
  [{ mode: "warn", marker: "DONE", claimsWithoutEvidence: "none" }, [false]],
  [{ mode: "none", marker: "DONE", claimsWithoutEvidence: "require" }, [true]],
])("under %j, the misses of a false claim are required: %j", ([rules, expected]) => {
  const findings = judge({ ...NOTHING, answer: BOTH, prose: BOTH, artifacts: new Map() }, rules);
  expect(findings.filter(({ ok }) => !ok).map(({ required }) => required)).toEqual(expected);
});
