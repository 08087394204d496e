import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readArguments, wordsOf } from "../../../../src/pi/child/git/arguments.ts";
import { COMMANDS } from "../../../../src/pi/child/git/commands.ts";
import { argumentsOf, commandOf } from "../../../../src/pi/child/git/hooks.ts";

const FOLDERS = { root: "/view/app", cwd: "/view/app/src", checkout: "/home/app" };
const words = (...args: string[]) => wordsOf(readArguments(args, FOLDERS));
const accepted = (args: string[]) => {
  try {
    return readArguments(args, FOLDERS);
  } catch {
    return undefined;
  }
};

const HARMFUL = `--output --no-index --contents --ext-diff --textconv --filters --show-signature --open-files-in-pager
  --pathspec-from-file --no-exclude-standard --recurse-submodules --submodule --ignore-revs-file --exclude-from --stdin
  --remerge-diff --diff-merges --dirty --broken --delete --move --edit-description --set-upstream-to --sign --help
  --alternate-refs --ignored --resolve-git-dir --exec-path --git-dir`.split(/\s+/);

const command = fc.constantFrom(...COMMANDS.keys());
const allowed = fc.constantFrom(...new Set([...COMMANDS.values()].flatMap(({ options }) => [...options.keys()])));
const abbreviated = fc
  .tuple(fc.constantFrom(...HARMFUL), fc.nat(8))
  .map(([name, cut]) => name.slice(0, name.length - cut));
const path = fc
  .array(fc.constantFrom("..", ".", "", "a", "app", "view", "home", ".git", "-x"), { minLength: 1, maxLength: 5 })
  .map((parts) => parts.join("/"));
const glued = fc.tuple(fc.oneof(allowed, abbreviated), fc.constantFrom("", "=", "O", "f"), fc.oneof(path, abbreviated));
const word = fc.oneof(
  allowed,
  abbreviated,
  path,
  glued.map((parts) => parts.join("")),
  fc.constantFrom("--", "HEAD", "-5", "-O", "-n", "-e"),
);

test("whatever is accepted has only listed options, each with its value, and paths in the project", async () => {
  let count = 0;
  const property = fc.property(command, fc.array(word, { maxLength: 4 }), (name, rest) => {
    const call = accepted([name, ...rest]);
    if (!call) return;
    count += Math.min(rest.length, 1);
    const { options, forced } = COMMANDS.get(name) as NonNullable<ReturnType<typeof COMMANDS.get>>;
    for (const option of call.options.filter((option) => !forced.includes(option))) {
      const optionName = option.startsWith("--") ? (option.split("=")[0] as string) : option.slice(0, 2);
      expect(HARMFUL).not.toContain(optionName);
      expect(["optional", option === optionName ? "none" : "needed"]).toContain(options.get(optionName));
    }
    for (const operand of [...call.operands, ...(call.paths ?? [])]) {
      expect(operand).not.toMatch(/^[-/]/);
      expect(`${resolve(FOLDERS.cwd, operand)}/`).toMatch(/^\/view\/app\/(?!(.*\/)?\.git\/)/);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 20_000 });
  expect(count).toBeGreaterThan(500);
});

test("words are read as git reads them", () => {
  expect(words("git", "--no-pager", "log", "-3", "main", "-pS", "--output=x", "--", "/home/app/a")).toEqual(
    "log --max-count=3 -p -S--output=x main -- ./../a".split(" "),
  );
  expect(words("grep", "-in", "../x", "HEAD")).toEqual(["grep", "-i", "-n", "-e../x", "HEAD"]);
  expect(words("grep", "--", "-f", "a")).toEqual(["grep", "-e-f", "a"]);
  expect(words("branch", "new", "--merged")).toEqual(["branch", "--list", "--merged=HEAD", "new"]);
});

test.for([
  [[], /"args" is empty.*status, diff/],
  [["log -5"], /each word by itself/],
  [["fetch"], /\["branch", "-r"\]/],
  [["-c", "core.pager=x", "log"], /"-c" is not available/],
  [["diff", "--outp=x"], /spelt in full.*--stat/],
  [["diff", "a", "../../b"], /outside the project. Use a path in \/view\/app/],
  [["log", "|", "head"], /needs a shell/],
  [["log", "-S", ""], /-S needs a value/],
  [["log", "--format=%h %+G?"], /check signatures/],
  [["tag", "--sort", "-signature:grade"], /check signatures/],
  [["blame", "--", "a", "--contents=b"], /looks like an option/],
] as [string[], RegExp][])("%j is refused with the way out", ([args, message]) => {
  expect(() => words(...args)).toThrow(message);
});

test("hooks see a command that a shell reads as the same words, and only such a command is taken back", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab '\"\\$`;|&*~\n#()é"), maxLength: 8 });
  const rests = await fc.sample(fc.array(text, { maxLength: 4 }), { seed: 1, numRuns: 300 });
  const lists = rests.map((rest) => ["log", ...rest]);
  for (const args of lists) expect(argumentsOf(commandOf(args))).toEqual(args);
  const script = `git() { printf '%s\\0' "$@"; }\n${lists.map(commandOf).join("\n")}`;
  expect(execFileSync("sh", ["-c", script], { encoding: "utf8" })).toBe(`${lists.flat().join("\0")}\0`);

  expect(argumentsOf(' git log  HEAD~2 --grep="a b" ')).toEqual(["log", "HEAD~2", "--grep=a b"]);
  const shells = [
    "rtk git log",
    "git log | head",
    "git log\ngit tag",
    'git log "$X"',
    "git log *",
    "git log ~/a",
    "git '",
  ];
  expect(shells.filter(argumentsOf)).toEqual([]);
});
