// Ways to spoil a text that a person wrote.
import * as fc from "fast-check";

const TOKENS = [
  ...[" ", "\t", "\n", "\r", "\u2028", "\u00a0", "\u200b", "\ufeff", "\x1b[", "\0", "é", "😀", "\u2013"],
  ...":,;|#-+!*&?<>=@/\\.~_`'\"()[]{}a1",
  ...["---", "- ", ": ", "## ", "```", "<<: ", "&a ", "*a ", "!!set ", "!!binary ", "//", "/*", "null", "1e999"],
  ...["__proto__", "toString", "mcp__", "{outputs.", "tools", "{toString: 1}", "&a [*a]", "&a {a: *a}"],
];

const edit = fc.record({
  at: fc.nat(999),
  cut: fc.constantFrom(0, 0, 0, 1, 3, 20, Infinity),
  insert: fc.constantFrom("", ...TOKENS),
});

/** A few slips of the hand in an otherwise good text. */
export const mutated = (texts: fc.Arbitrary<string>): fc.Arbitrary<string> =>
  fc.tuple(texts, fc.array(edit, { minLength: 1, maxLength: 4 })).map(([text, edits]) =>
    edits.reduce((before, { at, cut, insert }) => {
      const place = at % (before.length + 1);
      return (before.slice(0, place) + insert + before.slice(place + cut)).toWellFormed();
    }, text),
  );

/** The bytes that other editors would save the same text as. */
export const SAVED_AS: Record<string, (text: string) => Buffer> = {
  crlf: (text) => Buffer.from(text.replaceAll("\n", "\r\n")),
  cr: (text) => Buffer.from(text.replaceAll("\n", "\r")),
  bom: (text) => Buffer.from(`\ufeff${text}`),
  utf16le: (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  utf16be: (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
};

export const savedElsewhere = (texts: fc.Arbitrary<string>) =>
  fc.record({
    text: fc.oneof(texts, mutated(texts)).filter((text) => !/\r|^\ufeff/.test(text)),
    form: fc.constantFrom(...Object.keys(SAVED_AS)),
  });

/** `unit` is repeated at each "…" of `frame`, with its count in place of "№", until the text has about `bytes`. */
export type Flood = [frame: string, unit: string, bytes: number];

export const MEGABYTE = 1_040_000;

export function textOf([frame, unit, bytes]: Flood): string {
  const parts = frame.split("…");
  const count = Math.floor(bytes / (parts.length - 1) / Buffer.byteLength(unit.replaceAll("№", "0000")));
  return parts.join(Array.from({ length: count }, (_, n) => unit.replaceAll("№", n.toString(36))).join(""));
}

export function floods(frames: string[], sizes = [MEGABYTE]): fc.Arbitrary<Flood> {
  const unit = fc.array(fc.constantFrom("a№", ...TOKENS), { minLength: 1, maxLength: 3 });
  return fc.tuple(
    fc.constantFrom(...frames),
    unit.map((tokens) => tokens.join("")),
    fc.constantFrom(...sizes),
  );
}
