function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const substitute = (row[j] ?? 0) + (a[i] === b[j] ? 0 : 1);
      next.push(Math.min(substitute, (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}

/** The names most like a mistaken one, as a sentence for an error. */
export function nearest(mistake: string, names: Iterable<string>): string {
  const wanted = mistake.slice(0, 80).toLowerCase();
  const distance = (name: string): number => (name.includes(wanted) ? 0 : editDistance(wanted, name));
  const ranked = [...new Set(names)]
    .map((name) => ({ name, distance: distance(name.toLowerCase()) }))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, 3);
  return ranked.length ? `Nearest: ${ranked.map(({ name }) => name).join(", ")}.` : "There are none to choose from.";
}

/** The name that `written` is one slip away from, if any. */
export function slipOf(written: string, names: readonly string[]): string | undefined {
  return names.find((name) => editDistance(written.slice(0, 80).toLowerCase(), name.toLowerCase()) === 1);
}

/** A name without its case, spaces, dashes and underscores. */
export const plainKey = (key: string): string => key.replace(/[\s_-]/g, "").toLowerCase();

/** The name that `written` means, whatever its case, spaces, dashes and underscores. */
export function spelledAs<Name extends string>(written: string, names: readonly Name[]): Name | undefined {
  const wanted = plainKey(written);
  return names.find((name) => plainKey(name) === wanted);
}
