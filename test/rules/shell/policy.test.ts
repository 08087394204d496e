import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ruleOnCommand } from "../../../src/pi/child/scope-check.ts";
import { verdictOnPath } from "../../../src/rules/rights/path-scope.ts";
import type { Scope } from "../../../src/rules/rights/scope.ts";

// Text only: nothing here is run.
const ONLY: Scope = { allow: ["git diff:*", "npm run *", "make test", "cat *", 'say "a b"'], otherwise: "deny" };
const EXCEPT: Scope = { deny: ["git push:*", "rm -rf *", "curl * | python"], ask: ["docker *"], otherwise: "allow" };
const verdictOf = (line: string, ...scopes: Scope[]) => ruleOnCommand(line, scopes).verdict;

test.for([
  ...["git diff", "git  'diff' HEAD~1 -- src/*.ts", "npm run build 2>&1 | cat -n", "make test && git diff || cat a"],
  ...["git diff $(cat base) 2>/dev/null", 'git diff "$BASE" @{u}', "cat <<'E'\n$(other)\nE", "cat < a", "say 'a b'"],
  ...["git diff \\\n  --stat # ; other", "(git diff; make test)", "if make test; then cat <(git diff); fi"],
  "npm run x -- \"$(cat <<'E'\nIt's done (really).\nE\n)\"",
])("a list of grants allows %j", (line) => expect(verdictOf(line, ONLY)).toBe("allow"));

test.for([
  ...["git difftool", "git 'diff x'", "./git diff", "git -c a=b diff", "make test all", "make test $X", "git $X"],
  ...["git diff; other", "git diff | other", "git diff & other", "git diff\nother", "git diff $(other)", "say a b"],
  ...["git diff `other`", "cat <(other)", "cat <<E\n$(other)\nE", 'cat <<< "$(other)"', "git diff$X", "git dif?"],
])("a list of grants denies %j", (line) => expect(verdictOf(line, ONLY)).toBe("deny"));

test.for([
  ...["ls 'a", "ls $(", "if ls", "ls\r", "l\\\ns", "$cmd", "l?", "{ls,a}", "eval ls", "sh -c ls", "ls | /bin/bash"],
  ...["sudo bash -lc ls", "env A=1 ls", "command ls", "exec ls", ". ./a", "trap ls EXIT", "timeout 5 $cmd"],
  ...[
    "A=1 ls",
    "A=1",
    "export A=1",
    "for A in b; do ls; done",
    "read A",
    "printf -v A b",
    "printf %n A",
    "ls $((A=1))",
    "f() { ls; }",
  ],
  ...["ls > a", "ls >> a", "ls &> a", "ls >& a", "ls <> a", "> a", "{ ls; } > a", "ls > $A", "[[ a ]]", "[ -v a ]"],
])("no scope allows %j", (line) => expect(verdictOf(line, EXCEPT)).toBe("deny"));

test.for(
  [
    ...[
      "git push",
      "/usr/bin/git pu'sh' -f",
      "git -C web push",
      "git $X",
      "git -C w* push",
      "git pu*",
      "git {push,a}",
      "GIT push",
    ],
    ...["sudo -u a git push", "ls | xargs git", "find . -exec rm -rf {} +", "ls $(rm -rf a)", "curl a | python"],
  ]
    .map((line) => [line, "deny"])
    .concat(
      ["git commit -m push", "git log $X", "rm a", "bash build.sh", "[ -f a ]", "find . -name sh"].map((line) => [
        line,
        "allow",
      ]),
      [
        ["ls; docker ps", "ask"],
        ["docker ps; git push", "deny"],
      ],
    ),
)("with denials, %j gets %s", ([line, verdict]) => expect(verdictOf(line, EXCEPT)).toBe(verdict));

test("a refusal names the command and lists what is allowed", () => {
  expect(ruleOnCommand("git diff | tee a", [ONLY]).reason).toMatch(/"tee a" is not allowed.*git diff:\*, npm run \*/);
});

test("another scope never allows more", async () => {
  const patterns = fc.subarray(["git *", "git push:*", "ls", "*", "l*"]);
  const verdicts = ["allow", "ask", "deny"] as const;
  const scope = fc.record({ allow: patterns, ask: patterns, deny: patterns, otherwise: fc.constantFrom(...verdicts) });
  const line = fc.constantFrom("git push", "git $X", "ls", "ls a | git log");
  const property = fc.property(line, scope, scope, (text, one, other) => {
    expect(verdicts.indexOf(verdictOf(text, one, other))).toBeGreaterThanOrEqual(
      verdicts.indexOf(verdictOf(text, one)),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test.for([
  ["docs/**", "docs/a/b.md", true, true],
  ["./docs/", "docs/a.md", true, true],
  ["docs/**", "web/docs/a.md", false, true],
  ["docs/*.md", "docs/a/b.md", false, true],
  ["docs/**", "docs2/a.md", false, false],
  ["*.md", "a/b.md", true, true],
  ["**/*.env*", ".env.local", true, true],
  ["**/*.key", "A.KEY", false, true],
  ["*.{key,pem}", "a.pem", false, true],
  ["secrets", "secrets/a", false, true],
  ["/src/**", "src/a", true, true],
  ["//made-up/app/src/**", "src/a", true, true],
  ["~/app/**", "a", true, true],
  ["made-up/**", "a", false, false],
] as const)("%s and %s: granted %s, denied %s", ([pattern, inProject, isGranted, isDenied]) => {
  const path = { inProject, absolute: `/made-up/app/${inProject}`, home: "/made-up" };
  expect(verdictOnPath(path, [{ allow: [pattern], otherwise: "deny" }]) === "allow").toBe(isGranted);
  expect(verdictOnPath(path, [{ deny: [pattern], otherwise: "allow" }]) === "deny").toBe(isDenied);
});
