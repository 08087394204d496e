import { expect } from "vitest";
import type { Finding } from "../../src/contract/setup.ts";
import { test } from "../support/world.ts";

const agent = (name: string) => `---\nname: ${name}\ndescription: Café menus\n---\nLook.\n`;

test("belay doctor names each file that was saved as Windows-1252, and no other", async ({ world, repo }) => {
  const in1252 = (text: string) => Buffer.from(text, "latin1");
  const misread = [
    `${world.agent.write("belay.json", in1252('{\n  // café\n  "maxSubagents": 1 }'))}, line 2`,
    `${repo.write(".worktreeinclude", in1252("café.env\n"))}, line 1`,
    `${world.agent.write("agents/old.md", in1252(agent("old")))}, line 3`,
    `${world.agent.write("workflows/old.mjs", in1252("// café\nexport default () => 1;\n"))}, line 1`,
  ];
  world.agent.write("agents/plain.md", agent("plain"));
  world.agent.write("agents/wide.md", Buffer.from(`\uFEFF${agent("wide")}`, "utf16le"));

  const { code, json } = await world.belay("doctor", "--json");

  const found = (json.findings as Finding[]).filter(({ subject }) => subject === "encoding");
  expect(found.map(({ message }) => message.split(": ")[0])).toEqual(misread);
  expect(found[0]).toMatchObject({ level: "warning", fix: "Save the file as UTF-8." });
  expect(code).toBe(0);
});
