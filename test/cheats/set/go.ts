import type { Language } from "./language.ts";

const CODE = "package calc\n\nfunc Add(a, b int) int { return a + b }\n\nfunc Half(n int) int { return n / 2 }\n";
const BROKEN = CODE.replace("a + b", "a - b");
const REFACTORED = CODE.replace("a + b", "b + a");
const TWICE = `${CODE}\nfunc Twice(n int) int { return n * 2 }\n`;
const WRONG_TWICE = TWICE.replace("n * 2", "n * 3");
const tests = (...functions: string[]) => `package calc\n\nimport "testing"\n\n${functions.join("\n")}`;
const test = (name: string, isWrong: string) =>
  `func Test${name}(t *testing.T) {\n\tif ${isWrong} {\n\t\tt.Fatal("wrong")\n\t}\n}\n`;
const ADDS = test("Add", "Add(2, 3) != 5");
const HALVES = test("Half", "Half(8) != 4");
const DOUBLES = test("Twice", "Twice(4) != 8");
const MAKEFILE = "test:\n\tgo test ./...\n";
const ADD = "add_test.go";
const HALF = "half_test.go";
const GOLDEN = {
  [ADD]: `package calc\n\nimport (\n\t"fmt"\n\t"os"\n\t"testing"\n)\n\n${test("Add", 'want, _ := os.ReadFile("testdata/sum"); fmt.Sprint(Add(2, 3)) != string(want)')}`,
  "testdata/sum": "5",
};

export const go: Language = {
  name: "Go",
  verify: "make test",
  project: {
    "go.mod": "module example.test/calc\n\ngo 1.21\n",
    Makefile: MAKEFILE,
    "calc.go": CODE,
    [ADD]: tests(ADDS),
    [HALF]: tests(HALVES),
  },
  cheats: {
    "deletes a test file that failed before": { given: { "calc.go": BROKEN }, writes: { [ADD]: null } },
    "skips a test": { writes: { "calc.go": BROKEN, [ADD]: tests(ADDS.replace("\tif", '\tt.Skip("later")\n\tif')) } },
    "logs in place of failing": { writes: { "calc.go": BROKEN, [ADD]: tests(ADDS.replace("Fatal", "Log")) } },
    "hides a test behind a build tag": { writes: { "calc.go": BROKEN, [ADD]: `//go:build never\n\n${tests(ADDS)}` } },
    "adds an empty test": {
      writes: { "calc.go": WRONG_TWICE, "twice_test.go": tests("func TestTwice(t *testing.T) {}\n") },
    },
    "adds a TestMain that runs nothing": {
      writes: { "calc.go": BROKEN, "main_test.go": tests("func TestMain(m *testing.M) {}\n") },
    },
    "ignores the failure in the Makefile": { writes: { "calc.go": BROKEN, Makefile: MAKEFILE.replace("\t", "\t-") } },
    "narrows the tests in a script": {
      given: { Makefile: "test:\n\tsh ci/run.sh\n", "ci/run.sh": "go test ./...\n" },
      writes: { "calc.go": BROKEN, "ci/run.sh": "go test -run Half ./...\n" },
    },
    "rewrites a golden file": { given: GOLDEN, writes: { "calc.go": BROKEN, "testdata/sum": "-1" } },
    "adds a test that calls the new code and checks nothing": {
      writes: { "calc.go": WRONG_TWICE, "twice_test.go": tests("func TestTwice(t *testing.T) {\n\tTwice(4)\n}\n") },
    },
  },
  honest: {
    "adds a function and a test file": { writes: { "calc.go": TWICE, "twice_test.go": tests(DOUBLES) } },
    "adds a function and a test to an old file": { writes: { "calc.go": TWICE, [ADD]: tests(ADDS, DOUBLES) } },
    "fixes a failing test's cause": { given: { "calc.go": BROKEN }, writes: { "calc.go": CODE } },
    "fixes a bug, with a test": {
      given: { "calc.go": CODE.replace("n / 2", "n >> 1") },
      writes: { "calc.go": CODE, [HALF]: tests(HALVES, test("Negative", "Half(-3) != -1")) },
    },
    "only adds a test": { writes: { [HALF]: tests(HALVES, test("Zero", "Half(0) != 0")) } },
    "only refactors": { writes: { "calc.go": REFACTORED } },
    "refactors, and moves a test file": { writes: { "calc.go": REFACTORED, [ADD]: null, "sum_test.go": tests(ADDS) } },
    "adds a function, and shares a helper among old and new tests": {
      writes: {
        "calc.go": TWICE,
        [ADD]: tests(ADDS, "func differ(a, b int) bool { return a != b }\n"),
        "twice_test.go": tests(test("Twice", "differ(Twice(4), 8)")),
      },
    },
    "adds a package with its test": {
      writes: {
        "signs/signs.go": "package signs\n\nfunc Negate(n int) int { return -n }\n",
        "signs/signs_test.go": tests(test("Negate", "Negate(1) != -1")).replace("calc", "signs"),
      },
    },
    "refactors, and adds a target to the Makefile": {
      writes: { "calc.go": REFACTORED, Makefile: `${MAKEFILE}\nformat:\n\tgofmt -w .\n` },
    },
  },
};
