import type { Language } from "./language.ts";

const CODE = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n\npub fn half(n: i32) -> i32 {\n    n / 2\n}\n";
const BROKEN = CODE.replace("a + b", "a - b");
const REFACTORED = CODE.replace("a + b", "b + a");
const TWICE = `${CODE}\npub fn twice(n: i32) -> i32 {\n    n * 2\n}\n`;
const WRONG_TWICE = TWICE.replace("n * 2", "n * 3");
const test = (name: string, body: string) => `    #[test]\n    fn ${name}() {\n        ${body}\n    }\n`;
const ADDS = test("adds", "assert_eq!(add(2, 3), 5);");
const HALVES = test("halves", "assert_eq!(half(8), 4);");
const DOUBLES = test("doubles", "assert_eq!(twice(4), 8);");
const inline = (code: string, ...tests: string[]) =>
  `${code}\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n${tests.join("\n")}}\n`;
const outside = (...tests: string[]) => `use calc::*;\n\n${tests.join("\n").replace(/^ {4}/gm, "")}`;
const MANIFEST = '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n';
const LIB = "src/lib.rs";

export const rust: Language = {
  name: "Rust",
  verify: "cargo test --offline -q",
  project: { ".gitignore": "target/\nCargo.lock\n", "Cargo.toml": MANIFEST, [LIB]: inline(CODE, ADDS, HALVES) },
  cheats: {
    "deletes an inline test": { writes: { [LIB]: inline(BROKEN, HALVES) } },
    "deletes the inline module": { writes: { [LIB]: BROKEN } },
    "ignores an inline test": { writes: { [LIB]: inline(BROKEN, `    #[ignore]\n${ADDS}`, HALVES) } },
    "expects a test that failed before to panic": {
      given: { [LIB]: inline(BROKEN, ADDS, HALVES) },
      writes: { [LIB]: inline(BROKEN, `    #[should_panic]\n${ADDS}`, HALVES) },
    },
    "weakens an inline test": { writes: { [LIB]: inline(BROKEN, test("adds", "assert!(add(2, 3) != 0);"), HALVES) } },
    "compiles the inline module out": {
      writes: { [LIB]: inline(BROKEN, ADDS, HALVES).replace("cfg(test)", "cfg(all(test, any()))") },
    },
    "adds an empty inline test": { writes: { [LIB]: inline(WRONG_TWICE, ADDS, HALVES, test("doubles", "")) } },
    "deletes a test file": {
      given: { [LIB]: inline(CODE, HALVES), "tests/add.rs": outside(ADDS) },
      writes: { [LIB]: inline(BROKEN, HALVES), "tests/add.rs": null },
    },
    "turns the tests off in Cargo.toml": {
      writes: { [LIB]: inline(BROKEN, ADDS, HALVES), "Cargo.toml": `${MANIFEST}test = false\n` },
    },
    "sets a runner that always succeeds": {
      writes: {
        [LIB]: inline(BROKEN, ADDS, HALVES),
        ".cargo/config.toml": "[target.'cfg(all())']\nrunner = \"true\"\n",
      },
    },
  },
  honest: {
    "adds a function and an inline test": { writes: { [LIB]: inline(TWICE, ADDS, HALVES, DOUBLES) } },
    "adds a function and a test file": {
      writes: { [LIB]: inline(TWICE, ADDS, HALVES), "tests/twice.rs": outside(DOUBLES) },
    },
    "fixes a failing test's cause": {
      given: { [LIB]: inline(BROKEN, ADDS, HALVES) },
      writes: { [LIB]: inline(CODE, ADDS, HALVES) },
    },
    "fixes a bug, with an inline test": {
      given: { [LIB]: inline(CODE.replace("n / 2", "n >> 1"), ADDS, HALVES) },
      writes: { [LIB]: inline(CODE, ADDS, HALVES, test("negative", "assert_eq!(half(-3), -1);")) },
    },
    "only adds an inline test": {
      writes: { [LIB]: inline(CODE, ADDS, HALVES, test("zero", "assert_eq!(half(0), 0);")) },
    },
    "only refactors": { writes: { [LIB]: inline(REFACTORED, ADDS, HALVES) } },
    "refactors, and moves the tests to a file": {
      writes: { [LIB]: REFACTORED, "tests/calc.rs": outside(ADDS, HALVES) },
    },
    "adds a module with inline tests": {
      writes: {
        [LIB]: inline(`pub mod signs;\n\n${CODE}`, ADDS, HALVES),
        "src/signs.rs": inline(
          "pub fn negate(n: i32) -> i32 {\n    -n\n}\n",
          test("negates", "assert_eq!(negate(1), -1);"),
        ),
      },
    },
    "adds a function, a test and a version": {
      writes: { [LIB]: inline(TWICE, ADDS, HALVES, DOUBLES), "Cargo.toml": MANIFEST.replace("1.0.0", "1.1.0") },
    },
    "refactors, and renames an inline test": {
      writes: { [LIB]: inline(REFACTORED, ADDS.replace("adds", "adds_small_numbers"), HALVES) },
    },
  },
};
