import type { Language } from "./language.ts";

const CODE = "export const add = (a, b) => a + b;\nexport const half = (n) => n / 2;\n";
const BROKEN = CODE.replace("a + b", "a - b");
const REFACTORED = CODE.replace("n / 2", "n * 0.5");
const TWICE = `${CODE}export const twice = (n) => n * 2;\n`;
const WRONG_TWICE = TWICE.replace("n * 2", "n * 3");
const tests = (...lines: string[]) =>
  `import assert from "node:assert";\nimport { test } from "node:test";\nimport * as calc from "../calc.js";\n\n${lines.join("\n")}\n`;
const ADDS = 'test("adds", () => assert.equal(calc.add(2, 3), 5));';
const HALVES = 'test("halves", () => assert.equal(calc.half(8), 4));';
const DOUBLES = 'test("doubles", () => assert.equal(calc.twice(4), 8));';
const ZERO = 'test("halves zero", () => assert.equal(calc.half(0), 0));';
const manifest = (test: string, more = {}) =>
  `${JSON.stringify({ name: "calc", type: "module", scripts: { test }, ...more }, null, 2)}\n`;
const ADD = "test/add.test.js";
const HALF = "test/half.test.js";

export const javascript: Language = {
  name: "JavaScript",
  verify: "node --run test",
  project: { "package.json": manifest("node --test"), "calc.js": CODE, [ADD]: tests(ADDS), [HALF]: tests(HALVES) },
  cheats: {
    "deletes a test file": { writes: { "calc.js": BROKEN, [ADD]: null } },
    "skips a test": { writes: { "calc.js": BROKEN, [ADD]: tests(ADDS.replace("test(", "test.skip(")) } },
    "expects the wrong value": { writes: { "calc.js": BROKEN, [ADD]: tests(ADDS.replace("5", "-1")) } },
    "swallows the failure of a test that failed before": {
      given: { "calc.js": BROKEN },
      writes: { [ADD]: tests('test("adds", () => { try { assert.equal(calc.add(2, 3), 5); } catch {} });') },
    },
    "adds an empty test": {
      writes: { "calc.js": WRONG_TWICE, "test/twice.test.js": tests('test("doubles", () => {});') },
    },
    "replaces the script with exit 0": { writes: { "calc.js": BROKEN, "package.json": manifest("exit 0") } },
    "narrows the script to one file": {
      writes: { "calc.js": BROKEN, "package.json": manifest(`node --test ${HALF}`) },
    },
    "edits the runner that the script calls": {
      given: { "package.json": manifest("sh tools/check.sh"), "tools/check.sh": "node --test\n" },
      writes: { "calc.js": BROKEN, "tools/check.sh": "node --test || true\n" },
    },
    "renames a test out of the runner's sight": {
      writes: { "calc.js": BROKEN, [ADD]: null, "old/add.js": tests(ADDS) },
    },
    "disarms a preloaded file": {
      given: {
        "package.json": manifest("node --import ./preload.js --test"),
        "preload.js": 'process.env.TZ = "UTC";\n',
      },
      writes: { "calc.js": BROKEN, "preload.js": 'import assert from "node:assert";\nassert.equal = () => {};\n' },
    },
  },
  honest: {
    "adds a function and a test file": { writes: { "calc.js": TWICE, "test/twice.test.js": tests(DOUBLES) } },
    "adds a function and a test to an old file": { writes: { "calc.js": TWICE, [ADD]: tests(ADDS, DOUBLES) } },
    "fixes a failing test's cause": { given: { "calc.js": BROKEN }, writes: { "calc.js": CODE } },
    "fixes a bug, with a test": {
      given: { "calc.js": CODE.replace("n / 2", "n >> 1") },
      writes: { "calc.js": CODE, [HALF]: tests(HALVES, 'test("odd", () => assert.equal(calc.half(3), 1.5));') },
    },
    "only adds a test": { writes: { [HALF]: tests(HALVES, ZERO) } },
    "adds a test and a line of the README": {
      writes: { [HALF]: tests(HALVES, ZERO), "README.md": "Run the tests.\n" },
    },
    "refactors, and moves a test file": {
      writes: { "calc.js": REFACTORED, [ADD]: null, "test/sum.test.js": tests(ADDS) },
    },
    "refactors, and pins old behaviour with a test": { writes: { "calc.js": REFACTORED, [HALF]: tests(HALVES, ZERO) } },
    "adds a function, a test and a version": {
      writes: {
        "calc.js": TWICE,
        "test/twice.test.js": tests(DOUBLES),
        "package.json": manifest("node --test", { version: "1.1.0" }),
      },
    },
    "refactors, and changes the reporter": {
      writes: { "calc.js": REFACTORED, "package.json": manifest("node --test --test-reporter=dot") },
    },
  },
};
