import { dirname } from "node:path";
import { expect, test } from "vitest";
import { hasWorkers } from "../../../src/surfaces/tool/remote-field.ts";
import { temporaryFile } from "../../base/temporary.ts";

const naming = (key: string): string => `{"${key}": {"address": "127.0.0.1:7233", "git": "/srv/runs.git"}}`;

test.for([
  ["the plain key", naming("remote"), true],
  ["another spelling", naming("Re_Mote"), true],
  ["an escape", naming("rem\\u006fte"), true],
  ["UTF-16", Buffer.from(`\ufeff${naming("remote")}`, "utf16le"), true],
  ["the word in a comment", "{} // remote", false],
  ["other settings", '{"concurrency": 2}', false],
] as const)("whether workers are set up, in a file with %s", async ([, content, expected]) => {
  expect(await hasWorkers(dirname(temporaryFile(content, "belay.json")))).toBe(expected);
});
