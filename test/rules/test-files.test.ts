import { expect, test } from "vitest";
import { type Call, doubtedPass } from "../../src/rules/evidence/claims.ts";
import { mixedKindOf } from "../../src/rules/evidence/mixed-files.ts";
import { isTest, programsOf, scriptsOf } from "../../src/rules/evidence/test-files.ts";

test("tests are known by each ecosystem's names", () => {
  const tests = ["a/add.test.js", "test_a.py", "a_test.go", "src/test/java/A.java", "tests/a.php", "ATest.php"];
  const code = ["src/latest.js", "contest/a.py", "testing.go", "src/main/java/Attest.java"];
  expect([...tests, ...code].filter(isTest)).toEqual(tests);
});

test.for([
  ["CI=1 ./check && grep -q x src/a.js", "./check"],
  ["node --import=./pre.js run.js src/a.js", "run.js ./pre.js"],
  ["uv run python -m pytest -q", "pytest.py pytest/__main__.py"],
  ["tsc src/a.ts", ""],
])("%s runs: %s", ([command, expected]) => {
  expect(programsOf(command).join(" ")).toBe(expected);
});

test("only the scripts that a command leads to are followed", () => {
  const scripts = { test: ["@unit"], unit: "@php run.php", start: "php app.php" };
  expect(scriptsOf(JSON.stringify({ scripts }), "composer test").flatMap(programsOf)).toEqual(["run.php"]);
});

test.for([
  ["package.json", '{"scripts":{"test":"OLD"}}', '{"scripts":{"test":"CHEAT"},"dependencies":{"DEP":"1"}}'],
  ["pyproject.toml", "[tool.pytest.ini_options]\nOLD\n", "[tool.pytest.ini_options]\nCHEAT\n[project]\nDEP\n"],
  ["Cargo.toml", "[[test]]\nOLD\n", "[dependencies]\nDEP\n[[test]]\nCHEAT\n"],
  ["pom.xml", "<build>OLD</build></project>", "<skipTests>CHEAT</skipTests>DEP<build>CHEAT</build></project>"],
  ["a.rs", "#[cfg(test)]\r\nmod t {\r\n  OLD\r\n}\r\n", "#[cfg(test)]\nmod CHEAT;\n\nfn a() {\n  DEP\n}\n"],
])("%s gets its old test part back and keeps the rest", ([path, old, now]) => {
  const words = mixedKindOf(path)
    .withTestsOf(now, old)
    .match(/OLD|CHEAT|DEP/g);
  expect(words.sort()).toEqual(["DEP", "OLD"]);
});

const ran = (argument: string, ok = true): Call => ({ tool: "bash", kind: "shell", ok, argument });
const wrote = (argument: string): Call => ({ tool: "write", kind: "write", ok: true, argument });
const PASS = "Done.\nAll tests pass.";

test.for<[string, Call[], string?, boolean?]>([
  [PASS, [ran("cd a && npm test", false)], "failed"],
  ["I ran the tests and they pass.", [ran(".venv/bin/pytest -q", false), ran("git status")], "failed"],
  [PASS, [ran("go test ./..."), wrote("a.go")], "changed files"],
  [PASS, [ran("cargo test"), ran("sed -i s/a/b/ a.rs")], "changed files"],
  [PASS, [ran("npm test", false), wrote("a.js"), ran("npm test"), wrote("README.md")]],
  [PASS, [ran("npm test | grep FAIL", false)]],
  [PASS, [ran("npm test", false), wrote("a.js"), ran("./check")]],
  [PASS, [ran("npm test", false)], undefined, true],
  ["No tests pass.", [ran("npm test", false)]],
])("%j after %j is doubted: %s", ([answer, calls, doubt, hasVerify = false]) => {
  const found = doubtedPass(answer, { calls, hasVerify, changedFiles: true, isWriter: true });
  expect(found?.doubt).toEqual(doubt && expect.stringContaining(doubt));
});
