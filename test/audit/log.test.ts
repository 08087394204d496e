import { appendFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { type AuditEntry, appendEntry, auditReport, readEntries } from "../../src/audit/log.ts";
import { recordCall } from "../../src/audit/record.ts";
import { PACKAGE, test } from "../support/world.ts";

const entry = (detail: string): AuditEntry => ({ at: "now", project: "/p", tool: "bash", risks: ["outside"], detail });

test("the log is private, and keeps its newest entries in four files", ({ world }) => {
  const folder = join(world.agent.root, "belay", "audit");
  for (let n = 0; n < 120; n++) appendEntry(world.agent.root, entry(String(n).padEnd(110_000)));
  const kept = readEntries(world.agent.root).map(({ detail }) => Number(detail));
  expect(kept).toEqual(Array.from({ length: 40 }, (_, n) => 80 + n));
  const modes = ["", ...readdirSync(folder)].map((name) => statSync(join(folder, name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600, 0o600]);
});

test("processes that write across a rotation lose nothing", async ({ world }) => {
  const script = `import { appendEntry } from ${JSON.stringify(join(PACKAGE, "src/audit/log.ts"))};
    for (let n = 0; n < 400; n++)
      appendEntry(process.argv[1], { ...${JSON.stringify(entry(""))}, detail: (process.pid + ":" + n).padEnd(2000) });`;
  const args = ["--experimental-strip-types", "--input-type=module", "-e", script, world.agent.root];
  await Promise.all([1, 2, 3].map(() => world.spawn(process.execPath, args).exited));
  expect(new Set(readEntries(world.agent.root).map(({ detail }) => detail)).size).toBe(1200);
});

test("damaged lines are skipped, and a newer format is refused", ({ world }) => {
  const file = world.agent.write("belay/audit/1.jsonl", '{"format":1,"at":7}\n{"format":1,"at":"to');
  appendEntry(world.agent.root, entry("whole"));
  expect(readEntries(world.agent.root)).toEqual([{ format: 1, ...entry("whole") }]);
  appendFileSync(file, '\n{"format":2}');
  expect(() => readEntries(world.agent.root)).toThrow("newer pi-belay");
});

test("a log that cannot be written throws nothing", ({ world, repo }) => {
  world.agent.write("belay/audit", "in the way");
  const caller = { agentDir: world.agent.root, project: repo.root, cwd: repo.root };
  expect(() => recordCall(caller, { toolName: "read", args: { path: ".env" } })).not.toThrow();
});

test("the report is inert, and says what it leaves out", () => {
  const report = auditReport([entry("old"), { ...entry("a\u001b[2J\nb"), tool: "\u009b" }], false, 1);
  expect(report).toContain('1 earlier call: see "belay audit".\nnow  parent  \\u009b  outside\n  a\\u001b[2J b\n');
});
