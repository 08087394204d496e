import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { relocate, relocateCommand } from "../../../src/work/view/relocate.ts";

test.for([
  ["/a/repo", "/w"],
  ["-I/a/repo/include:/a/repo", "-I/w/include:/w"],
  ['"file:///a/repo". In /a/repo.', '"file:///w". In /w.'],
  ...[
    "/a/repo-2",
    "/a/repo.git",
    "/a/repository",
    "/b/a/repo",
    "/a/repoé",
    "./a/repo",
    "x/a/repo",
    "$(pwd)/a/repo",
    "http://a/repo",
  ].map((other) => [other, other]),
])("%s becomes %s", ([text, expected]) => {
  expect(relocate(text, ["/a/repo"], "/w")).toBe(expected);
});

test("a workspace inside the checkout is not moved again", () => {
  expect(relocate("/home/x /home/w/x", ["/home"], "/home/w")).toBe("/home/w/x /home/w/x");
});

test("the shell reads the new path as text, however the old one was quoted", () => {
  const name = fc.string({ unit: fc.constantFrom(..."a '\"$`\\;*&\n"), minLength: 1, maxLength: 6 });
  const command = `printf '%s|' /old/a "/old/b" '/old/c' "it's" /old/d 'a "' /old/e \\" /old/f`;
  const property = fc.property(name, (text) => {
    const to = `/new/${text}`;
    const printed = execFileSync("sh", ["-c", relocateCommand(command, ["/old"], to)], { encoding: "utf8" });
    expect(printed).toBe(`${to}/a|${to}/b|${to}/c|it's|${to}/d|a "|${to}/e|"|${to}/f|`);
  });
  return fc.assert(property, { seed: 12, numRuns: 40 });
});
