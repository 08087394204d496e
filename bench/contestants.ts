import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { call, type Reply } from "../src/testing/index.ts";
import { installed } from "./packages.ts";
import type { Stage } from "./stage.ts";

export interface Contestant {
  /** Its name for `--only`. */
  id: string;
  name: string;
  /** What `pi -e` loads. */
  extension?(): string;
  /** Files for Pi's own folder, by path. An object is written as JSON. */
  files?: Record<string, object | string>;
}

interface Delegator extends Contestant {
  /** The parent's reply that starts a reader for each task, all at once, and waits for them. */
  startReaders(tasks: string[]): Reply;
}

export interface Isolator extends Delegator {
  /** The parent's reply that starts a writer in a git worktree, and waits for it. */
  startWriter(task: string): Reply;
  /** Text that holds what its writers put in `path`, from wherever it leaves their work. */
  written(stage: Stage, path: string): string;
}

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const together = (replies: Reply[]): Reply => ({ calls: replies.flatMap(({ calls = [] }) => calls) });

/** A reader and a writer that load nothing but their tools: a peer's bundled agents do more, or name a model. */
function leanAgents(...fields: string[]): Record<string, string> {
  const agent = (name: string, tools: string): string =>
    ["---", `name: ${name}`, `description: A ${name}`, `tools: ${tools}`, ...fields, "---", "Do the task."].join("\n");
  return {
    "agents/reader.md": agent("reader", "read, grep, find, ls"),
    "agents/writer.md": agent("writer", "read, edit, write"),
  };
}

export const BARE: Contestant = { id: "bare", name: "bare Pi" };

export const FLOOR: Delegator = {
  id: "floor",
  name: "floor",
  extension: () => fileURLToPath(import.meta.resolve("./floor.ts")),
  startReaders: (tasks) => call("floor", { tasks }),
};

export const BELAY: Isolator = {
  id: "belay",
  name: "Belay",
  extension: () => here(".."),
  files: { "belay.json": { concurrency: 32 } },
  startReaders: (tasks) => call("belay_delegate", { tasks: tasks.map((task) => ({ task, agent: "scout" })) }),
  startWriter: (task) => call("belay_delegate", { tasks: [{ task, mode: "worktree" }] }),
  written: (stage, path) => stage.read(path),
};

/** `BELAY` takes the mount view wherever it can. */
export const COPY: Isolator = {
  ...BELAY,
  id: "copy",
  name: "Belay, copy view",
  files: { "belay.json": { workspaceView: "copy" } },
};

/** Another build of Belay, such as the last release. It takes part once `compareWith` has named its folder. */
export const OTHER: Isolator = { ...BELAY, id: "other", name: "the other build", extension: undefined };

export function compareWith(folder: string): void {
  // npm runs a script in the package's folder, and keeps the one that the user was in.
  const path = resolve(process.env.INIT_CWD ?? "", folder);
  if (!existsSync(join(path, "dist", "extension.js")))
    throw new Error(`--against needs a built Belay, and ${path} has no dist/extension.js. Run "npm ci" there.`);
  OTHER.extension = () => path;
}

const subagent = (args: object, more?: Reply): Reply =>
  call("subagent", { ...args, async: false, options: { acceptance: false } }, more);

export const NICO: Isolator = {
  id: "nico",
  name: "pi-subagents",
  extension: () => installed("pi-subagents", "0.88.1"),
  files: {
    ...leanAgents("inheritProjectContext: false", "inheritSkills: false", "extensions:"),
    "extensions/subagent/config.json": {
      asyncByDefault: false,
      globalConcurrencyLimit: 32,
      toolDescriptionMode: "compact",
      worktreeProvider: "native",
      missions: { enabled: false },
      intercomBridge: { mode: "off" },
    },
  },
  startReaders(tasks) {
    if (tasks.length === 1) return subagent({ agent: "reader", task: tasks[0] });
    // Only children of a script that say `async: false` stay in Pi's process.
    const runs = JSON.stringify(
      tasks.map((task, index) => ({ key: `r${index}`, agent: "reader", task, async: false, acceptance: false })),
    );
    const script = `return (await runs.all(${runs})).map((run) => run.output);`;
    return subagent({ workflow: true }, { text: `\`\`\`js workflow\n${script}\n\`\`\`` });
  },
  startWriter: (task) => subagent({ agent: "writer", task, worktree: true }),
  written: (stage) => stage.readOwn("sessions/**/*.patch").join("\n"),
};

const agent = (type: string, prompt: string, more: object = {}): Reply =>
  call("Agent", { subagent_type: type, prompt, description: "A task", run_in_background: false, ...more });

export const TINTIN: Isolator = {
  id: "tintin",
  name: "@tintinweb/pi-subagents",
  extension: () => installed("@tintinweb/pi-subagents", "0.19.0"),
  files: {
    ...leanAgents("isolated: true"),
    "subagents.json": {
      toolDescriptionMode: "compact",
      schedulingEnabled: false,
      workflowsEnabled: false,
      outputTranscript: false,
    },
  },
  startReaders: (tasks) => together(tasks.map((task) => agent("reader", task))),
  startWriter: (task) => agent("writer", task, { isolation: "worktree" }),
  written: (stage, path) => stage.git("log", "--patch", "--branches=pi-agent-*", "^HEAD", "--", path),
};

export const EXAMPLE: Delegator = {
  id: "example",
  name: "Pi's example",
  extension: () => here("../node_modules/@earendil-works/pi-coding-agent/examples/extensions/subagent/index.ts"),
  files: leanAgents(),
  // Its own `tasks` field takes 8 tasks, and runs 4 at once.
  startReaders: (tasks) => together(tasks.map((task) => call("subagent", { agent: "reader", task }))),
};

export const PEERS = [NICO, TINTIN, EXAMPLE];
export const ISOLATORS = [BELAY, OTHER, NICO, TINTIN];
export const DELEGATORS = [FLOOR, BELAY, OTHER, ...PEERS];
export const EVERYONE = [BARE, FLOOR, BELAY, COPY, OTHER, ...PEERS];
