import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Journal } from "../../src/store/journal.ts";
import { scratch } from "../support/repositories.ts";

test("a torn journal line costs only itself, wherever it was cut", () => {
  const folder = scratch();
  const torn = '\n{"format":1,"end":"a","ok":true,"text":"é"}';
  for (let length = 1; length < Buffer.byteLength(torn); length++) {
    const file = join(folder, `journal-${length}.jsonl`);
    new Journal(file).started({ id: "a", summary: "ls: a", tool: "ls", argument: "a" });
    appendFileSync(file, Buffer.from(torn).subarray(0, length));
    const journal = new Journal(file);
    journal.started({ id: "b", summary: "ls: b", tool: "ls", argument: "b" });
    journal.ended("b", true, "done");
    expect(journal.calls()).toEqual([
      { id: "a", summary: "ls: a", tool: "ls", argument: "a" },
      { id: "b", summary: "ls: b", tool: "ls", argument: "b", result: { ok: true, text: "done" } },
    ]);
  }
});
