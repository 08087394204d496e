import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fields, number, texts } from "../../src/base/shape.ts";
import { appendStored, type Kind, readStored, readStoredLines, writeStored } from "../../src/base/stored.ts";
import { temporaryFile } from "./temporary.ts";

/** Format 1 had `items` as one text with commas, and format 2 had no `count`. */
const BASKET: Kind<{ items: string[]; count: number }> = {
  name: "basket",
  format: 3,
  shape: fields({ items: texts, count: number }),
  migrations: {
    1: (old) => ({ ...old, items: (old.items as string).split(",") }),
    2: (old) => ({ ...old, count: (old.items as string[]).length }),
  },
};

test("an old file goes through each migration in turn, and changes only when it is written", () => {
  const old = '{"format":1,"items":"a,b","extra":true}\n';
  const file = temporaryFile(old);

  const basket = readStored(BASKET, file);
  expect(basket).toEqual({ format: 3, items: ["a", "b"], count: 2, extra: true });
  expect(readFileSync(file, "utf8")).toBe(old);

  if (basket) writeStored(BASKET, file, basket);
  expect(readFileSync(file, "utf8")).toBe('{"format":3,"items":["a","b"],"extra":true,"count":2}\n');
});

test("a value is written in its kind's format, whatever it was read with", () => {
  const file = temporaryFile("");
  const basket = { items: [], count: 0, format: 1 };
  writeStored(BASKET, file, basket);
  expect(readFileSync(file, "utf8")).toBe('{"format":3,"items":[],"count":0}\n');
});

test.for([
  ['{"format":4,"items":[],"count":0}', "has format 4, from a newer pi-belay. Update"],
  ['{"format":3,"items":[1],"count":1}', "is damaged. Restore"],
  ['{"format":3,"items":[]', "is damaged. Restore"],
  ['{"format":1,"items":7}', "is damaged. Restore"],
  ['{"format":0,"items":[],"count":0}', "is damaged. Restore"],
  ['{"items":[],"count":0}', "is damaged. Restore"],
  ["null", "is damaged. Restore"],
  ["", "is damaged. Restore"],
] as const)("%j is refused by name, and left as it is", ([content, cause]) => {
  const file = temporaryFile(content);
  expect(() => readStored(BASKET, file)).toThrow(`The basket ${file} ${cause}`);
  expect(readFileSync(file, "utf8")).toBe(content);
});

test("each line has its own format: an old one is migrated, a damaged one skipped, and a newer one refused", () => {
  const file = temporaryFile('{"format":2,"items":["a"]}\n{"format":3,"items":7}\n{"format":3,"it');
  appendStored(BASKET, file, { items: [], count: 0 });
  expect(readStoredLines(BASKET, file)).toMatchObject([{ items: ["a"], count: 1 }, { count: 0 }]);

  appendStored({ ...BASKET, format: 4 }, file, { items: [], count: 0 });
  expect(() => readStoredLines(BASKET, file)).toThrow("from a newer pi-belay");
});
