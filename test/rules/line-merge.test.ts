import * as fc from "fast-check";
import { expect, test } from "vitest";
import { carryLines } from "../../src/rules/line-merge.ts";

const text = (lines: string) => lines.replace(/./g, "$&\n");
const RUNS = { seed: 1, numRuns: 1000 };

test.for([
  ["beside the user's changed line", "aUc", "aUX", "abc", "abX"],
  ["between two of the user's lines", "UbV", "UXV", "abc", "aXc"],
  ["after the user's new line", "aUb", "aUXb", "ab", "aXb"],
  ["after the user's changed line", "aUc", "aUXc", "abc", "abXc"],
  ["before the user's changed line", "aUc", "aXUc", "abc", "aXbc"],
  ["at the end, after the user's", "aU", "aUX", "a", "aX"],
  ["before the user's block, which starts as it does", "a{U}b", "a{X}{U}b", "ab", "a{X}b"],
  ["after the user's block, which ends as it does", "a{U}b", "a{U}{X}b", "ab", "a{X}b"],
  ["that is there already", "aUb", "aUXb", "aXb", "aXb"],
  ["on the user's line", "aUc", "aXc", "abc", undefined],
  ["on the user's new line", "aUc", "aXc", "ac", undefined],
  ["among the user's lines", "aUVb", "aUXVb", "ab", undefined],
  ["that removes the user's changed line", "aUc", "ac", "abc", undefined],
])("an edit %s", ([, before, after, onto, result]) => {
  expect(carryLines(text(before), text(after), text(onto))).toBe(result && text(result));
});

test("a line is never joined to a last one that has no line end", () => {
  expect(carryLines("a\nU\n", "a\nU\nX\n", "a")).toBeUndefined();
});

test("an edit carried onto its own start gives its end, however its lines repeat", () => {
  const lines = fc.array(fc.constantFrom("a\n", "b\n", "}\n", "\n"), { maxLength: 20 }).map((all) => all.join(""));
  return fc.assert(
    fc.property(lines, lines, (before, after) => carryLines(before, after, before) === after),
    RUNS,
  );
});

test("of edits to different lines, the result has all of the run's and none of the user's, once", () => {
  const fates = fc.array(fc.constantFrom("kept", "user changes", "user adds", "run changes", "run adds"), {
    maxLength: 25,
  });
  const by = (all: string[], ...hands: string[]) =>
    all
      .map((fate, nth) => {
        const [hand, act] = fate.split(" ");
        return hands.includes(hand) ? `${act === "adds" ? `${nth}\n` : ""}${hand} ${nth}\n` : `${nth}\n`;
      })
      .join("");
  const holds = (all: string[]) => {
    const [before, after, result] = [by(all, "user"), by(all, "user", "run"), by(all, "run")];
    expect(carryLines(before, after, by(all))).toBe(result);
    expect(carryLines(before, after, result)).toBe(result);
  };
  return fc.assert(fc.property(fates, holds), RUNS);
});
