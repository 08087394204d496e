// The project in which every request is made, and the runs that some requests refer to.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { call, type Reply, say, silence } from "../../src/testing/index.ts";
import type { Stage } from "../stage.ts";

const FILES = {
  "package.json": '{ "type": "module", "scripts": { "test": "node --test" } }\n',
  "src/parse.js": 'export const parse = (text) => text.split("\\n").filter(Boolean);\n',
  "src/session.js": "// TODO: expire these.\nexport const sessions = new Map();\n",
  "src/format.js": "export const format = (price) => Math.floor(price * 100) / 100;\n",
  "test/parse.test.js":
    'import assert from "node:assert";\nimport { parse } from "../src/parse.js";\n' +
    'assert.equal(parse("a\\n\\nb").length, 3);\n',
  "README.md": "A shop.\n",
};

export function createProject(stage: Stage): void {
  stage.commit(FILES);
  stage.git("tag", "start");
}

/**
 * Takes back all that a request did, and leaves one uncommitted edit. The folder stays the same, since its path is in
 * the prompt, and a model that runs on a CPU is only quick while it can keep that in its cache.
 */
export function resetProject(stage: Stage): void {
  rmSync(join(stage.agentDir, "belay"), { recursive: true, force: true });
  stage.git("checkout", "--quiet", "--force", "-B", "main", "start");
  stage.git("clean", "--quiet", "-dfx");
  const branches = stage.git("branch", "--format=%(refname:short)").trim().split("\n");
  for (const branch of branches) if (branch !== "main") stage.git("branch", "-D", "--", branch);
  stage.write("src/session.js", `${FILES["src/session.js"]}export const end = (id) => sessions.delete(id);\n`);
}

/** A scripted first turn of the conversation. */
export interface Earlier {
  prompt: string;
  task: { task: string } & Record<string, unknown>;
  background?: boolean;
  child: Reply[];
  /** What the parent then tells the user. */
  answer: string;
}

const MEND = "Make src/parse.js keep empty lines.";
const MENDING = [
  call("write", { path: "src/parse.js", content: 'export const parse = (text) => text.split("\\n");\n' }),
  call("write", { path: "README.md", content: "A shop. Empty lines are kept.\n" }),
  say("The parser now keeps empty lines."),
];
const SEARCH = "List every TODO in the code.";

export const APPLIED: Earlier = {
  prompt: "Have a worker make the parser keep empty lines.",
  task: { task: MEND, agent: "worker" },
  child: MENDING,
  answer: "The parser now keeps empty lines.",
};

export const HELD: Earlier = {
  prompt: "Have a worker make the parser keep empty lines, and hold its change.",
  task: { task: MEND, agent: "worker", apply: false },
  child: MENDING,
  answer: "The change is ready, and is not applied yet.",
};

export const PAUSED: Earlier = {
  prompt: "Give a scout one second to list every TODO.",
  task: { task: SEARCH, agent: "scout", timeoutMs: 1000 },
  child: [silence()],
  answer: "The scout ran out of time.",
};

export const RUNNING: Earlier = {
  prompt: "Have a scout list every TODO, in the background.",
  task: { task: SEARCH, agent: "scout" },
  background: true,
  child: [silence()],
  answer: "The scout is at work.",
};
