// Matches a simple command against a pattern such as `git diff:*`, `npm run *` or `make test`.

import { fitsStars, fitsWildcards } from "../../text/wildcard.ts";
import type { SimpleCommand } from "./command.ts";

/** Stands for a space inside a word, so that `git "diff x"` is not taken for `git diff x`. */
const INNER_SPACE = "\u0001";

const asOneWord = (word: string): string => word.replace(/\s/g, INNER_SPACE);

/** Without quotes, with single spaces, and with a final `:*` as ` *`. */
function plainPattern(written: string): string {
  const unquoted = written.replace(/"([^"]*)"|'([^']*)'/g, (_, double, single) => asOneWord(double ?? single));
  return unquoted.trim().replace(/:\*$/, " *").replace(/\s+/g, " ");
}

export function surelyMatches(written: string, { words, openEnd }: SimpleCommand): boolean {
  const pattern = plainPattern(written);
  const known = words.map(asOneWord).join(" ");
  const fits = (text: string): boolean =>
    fitsStars(pattern, text) || (pattern.endsWith(" *") && fitsStars(pattern.slice(0, -2), text));
  if (openEnd === undefined) return fits(known);
  // An expansion with no text before it can also come to nothing.
  return pattern.endsWith("*") && (openEnd ? fitsStars(pattern, `${known} ${openEnd}`) : fits(known));
}

/** The words, and the words without the options that may stand before a subcommand, as in `git -C web push`. */
function withoutLeadingOptions([program = "", ...args]: readonly string[]): string[][] {
  const isOption = (at: number): boolean => args[at]?.startsWith("-") ?? false;
  const forms = [[program, ...args]];
  for (let at = 0; isOption(at) || (at < args.length && isOption(at - 1)); at++)
    forms.push([program, ...args.slice(at + 1)]);
  return forms;
}

export const programName = (word: string): string => word.slice(word.lastIndexOf("/") + 1).toLowerCase();

/** Whatever the program's folder, the letter case, and the result of an expansion. */
export function mayMatch(written: string, { words, openEnd }: SimpleCommand): boolean {
  const pattern = plainPattern(written).replaceAll(INNER_SPACE, " ").toLowerCase();
  const patterns = [pattern, pattern.replace(/ \*$/, ""), ...(written.endsWith(":*") ? [written.toLowerCase()] : [])];
  const forms = withoutLeadingOptions(words);
  // What follows an expanded option, or an option's expanded value, may be the subcommand.
  const endsInOptions =
    forms.some(({ length }) => length === 1) && [words.at(-1), openEnd].some((word) => word?.startsWith("-"));
  const next = endsInOptions && !/^\S+ -/.test(pattern) ? "" : openEnd?.toLowerCase();
  const texts = forms.flatMap(([program = "", ...args]) =>
    [program, programName(program)].map((name) => [name, ...args].join(" ").toLowerCase()),
  );
  return patterns.some((one) =>
    texts.some((text) => {
      if (openEnd === undefined) return fitsWildcards(one, text);
      const start = `${text} ${next}`;
      const [head = ""] = one.split(/[*?]/);
      return head.startsWith(start) || (head !== one && start.startsWith(head)) || (!next && one === text);
    }),
  );
}
