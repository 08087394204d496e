import { expect, test } from "vitest";
import { readTextFile } from "../../src/base/text-file.ts";
import { temporaryFile } from "./temporary.ts";

const TEXT = "café\r\nnaïve\n";
const marked = (encoding: BufferEncoding) => Buffer.from(`\uFEFF${TEXT}`, encoding);

test.for([
  ["UTF-8", Buffer.from(TEXT)],
  ["UTF-8 with a byte order mark", marked("utf8")],
  ["UTF-16 LE", marked("utf16le")],
  ["UTF-16 BE", marked("utf16le").swap16()],
] as const)("a file in %s is read as it was written", ([, bytes]) => {
  expect(readTextFile(temporaryFile(bytes))).toBe("café\nnaïve\n");
});

test("a Windows-1252 file loads, and loses only its letters outside ASCII", () => {
  expect(readTextFile(temporaryFile(Buffer.from(TEXT, "latin1")))).toBe("caf\uFFFD\nna\uFFFDve\n");
});
