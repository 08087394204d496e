// Generated projects whose tests take a few seconds after a one-line edit. The time goes to real compiling and loading.
import own from "../package.json" with { type: "json" };

export interface BuiltProject {
  name: string;
  /** The program without which it is skipped. */
  program: string;
  files: Record<string, string>;
  /** Fetches its dependencies. */
  setUp: string;
  test: string;
  /** A file of one line, whose number the tests print as "seed N". */
  seedFile: string;
  seedLine(seed: number): string;
  /** What `test` prints when all has passed. */
  passed: string;
}

const each = (count: number, text: (index: number) => string): string[] =>
  Array.from({ length: count }, (_, index) => text(index));

const RUST_FUNCTIONS = 1200;

export const CARGO: BuiltProject = {
  name: "Cargo",
  program: "cargo",
  files: {
    ".gitignore": "/target\n",
    "Cargo.toml": '[package]\nname = "work"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nserde_json = "1"\n',
    "src/lib.rs": [
      "pub mod seed;",
      ...each(
        RUST_FUNCTIONS,
        (n) =>
          `pub fn f${n}(a: u64) -> usize { serde_json::json!({ "n": [a, ${n}], "seed": seed::SEED }).to_string().len() }`,
      ),
      `#[test] fn runs() { ${each(RUST_FUNCTIONS, (n) => `assert!(f${n}(1) > 0);`).join("\n")} println!("seed {}", seed::SEED); }`,
    ].join("\n"),
  },
  setUp: "cargo fetch",
  test: "cargo test --lib -- --nocapture",
  seedFile: "src/seed.rs",
  seedLine: (seed) => `pub const SEED: u64 = ${seed};\n`,
  passed: "test result: ok. 1 passed",
};

const GO_FUNCTIONS = 2500;

export const GO: BuiltProject = {
  name: "Go",
  program: "go",
  files: {
    "go.mod": "module example.test/work\n\ngo 1.21\n\nrequire github.com/google/uuid v1.6.0\n",
    "work.go": [
      'package work\nimport ("fmt"; "github.com/google/uuid")',
      ...each(GO_FUNCTIONS, (n) => `func F${n}(a int) int { return len(fmt.Sprint(uuid.Nil, a, ${n}, Seed)) }`),
      `var All = []func(int) int{${each(GO_FUNCTIONS, (n) => `F${n}`).join(", ")}}`,
    ].join("\n"),
    "work_test.go": `package work
import "testing"
func TestRuns(t *testing.T) { for _, f := range All { if f(1) == 0 { t.Fail() } }; t.Log("seed", Seed) }
`,
  },
  // A module cache that can be written can also be removed.
  setUp: "go mod tidy -modcacherw",
  test: "go test -v ./...",
  seedFile: "seed.go",
  seedLine: (seed) => `package work; const Seed = ${seed}\n`,
  passed: "--- PASS: TestRuns",
};

const TEST_FILES = 16;
const testFile = (n: number): string => `import { expect, test } from "vitest";
import { seed } from "./seed.ts";
test("runs", () => { expect(seed + ${n}).toBeGreaterThan(${n}); console.log(\`seed \${seed}\`); });
`;

export const VITEST: BuiltProject = {
  name: "vitest",
  program: "npm",
  files: {
    ".gitignore": "node_modules/\n",
    "package.json": JSON.stringify({ type: "module", devDependencies: { vitest: own.devDependencies.vitest } }),
    ...Object.fromEntries(each(TEST_FILES, testFile).map((content, n) => [`src/${n}.test.ts`, content])),
  },
  setUp: "npm install --no-audit",
  test: "NO_COLOR=1 node_modules/.bin/vitest run --reporter verbose",
  seedFile: "src/seed.ts",
  seedLine: (seed) => `export const seed: number = ${seed};\n`,
  passed: `${TEST_FILES} passed`,
};
