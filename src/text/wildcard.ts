/**
 * Whether `items` fit `pattern`, in which `any` stands for any run of items. Unlike a regular expression, it cannot be
 * made to backtrack for long.
 */
export function fitsSequence(
  pattern: ArrayLike<string>,
  items: ArrayLike<string>,
  any: string,
  fits: (wanted: string, item: string) => boolean,
): boolean {
  let [at, item, lastAny, itemAtAny] = [0, 0, -1, 0];
  while (item < items.length) {
    const wanted = pattern[at];
    if (wanted === any) [lastAny, itemAtAny] = [at++, item];
    else if (wanted !== undefined && fits(wanted, items[item] ?? "")) [at, item] = [at + 1, item + 1];
    else if (lastAny < 0) return false;
    else [at, item] = [lastAny + 1, ++itemAtAny];
  }
  while (pattern[at] === any) at++;
  return at === pattern.length;
}

/** `*` is any text. */
export const fitsStars = (pattern: string, text: string): boolean =>
  fitsSequence(pattern, text, "*", (wanted, letter) => wanted === letter);

/** `*` is any text, and `?` any one character. */
export const fitsWildcards = (pattern: string, text: string): boolean =>
  fitsSequence(pattern, text, "*", (wanted, letter) => wanted === "?" || wanted === letter);
