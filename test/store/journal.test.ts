import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Journal } from "../../src/store/journal.ts";
import { scratch } from "../support/repositories.ts";

const first = { id: "a", summary: "bash: echo a: b", tool: "bash", argument: "echo a: b" };
const second = { id: "b", summary: "odd: name: cut…", tool: "odd: name", argument: "cut short" };

test("a call that the first release journaled has its tool and argument", () => {
  const file = join(scratch(), "journal.jsonl");
  appendFileSync(file, `\n${JSON.stringify({ format: 1, start: first.id, summary: first.summary })}`);
  expect(new Journal(file).calls()).toEqual([first]);
});

test("a torn journal line costs only itself, wherever it was cut", () => {
  const folder = scratch();
  const torn = '\n{"format":1,"end":"a","ok":true,"text":"é"}';
  for (let length = 1; length < Buffer.byteLength(torn); length++) {
    const file = join(folder, `journal-${length}.jsonl`);
    new Journal(file).started(first);
    appendFileSync(file, Buffer.from(torn).subarray(0, length));
    const journal = new Journal(file);
    journal.started(second);
    journal.ended("b", true, "done");
    expect(journal.calls()).toMatchObject([
      { ...first, at: expect.any(Number) },
      { ...second, result: { ok: true, text: "done" } },
    ]);
    expect(journal.calls()[0].result).toBeUndefined();
  }
});
