// How a parent asks each product for a job, by that product's own docs. Nothing here judges a result.
import { call, type Reply } from "../../src/testing/index.ts";
import * as contestants from "../contestants.ts";
import type { Stage } from "../stage.ts";

/** A child with a shell and the file tools, unless it names an agent. The parent waits for it, unless told not to. */
export interface Job {
  task: string;
  agent?: string;
  isolated?: boolean;
  background?: boolean;
  /** A test command that an isolated writer's work must pass. */
  check?: string;
  /** A product with no time limit takes its shortest limit on turns. */
  limitMs?: number;
}

/** What a product must have been built to do, for a trial to count against it. */
export type Feature =
  | "uncommitted files"
  | "refusing stale writes"
  | "confinement"
  | "crash recovery"
  | "Claude Code agents"
  | "the parent's rights"
  | "undo"
  | "test cross-checks"
  | "waiting for quota"
  | "a cap on answers";

/** A documented setting that is off by default. A trial that goes badly without it is played again with it. */
export interface Remedy {
  name: string;
  configure(stage: Stage): void;
}

export interface Product extends contestants.Contestant {
  /** The tool that starts a child. */
  tool: string;
  /** Its names for `check` and `limitMs`, for the table. */
  optionNames: { check: string; limitMs: string };
  /** What its docs do not offer. This only words a bad outcome: the trial is played all the same. */
  lacks: readonly Feature[];
  /** By the name of the trial. */
  remedies: Record<string, Remedy>;
  start(job: Job): Reply;
  /** Marks the result of a job with a `check`, if that comes later than the call's own result. */
  checkedResult?: RegExp;
  /** Takes up a background child after Pi has crashed. `receipt` is what the launch told the parent. */
  recover(receipt: string): Reply;
  /** Takes back the last child's edits. */
  undo?: Reply;
}

/** The benchmark tunes each for speed. Here they keep their default settings. */
const untuned = ({ id, name, extension }: contestants.Contestant) => ({ id, name, extension });

function idIn(receipt: string, pattern: RegExp): string {
  const id = pattern.exec(receipt)?.[1];
  if (!id) throw new Error(`The launch gave no id: ${receipt}`);
  return id;
}

export const BELAY: Product = {
  ...untuned(contestants.BELAY),
  tool: "belay_delegate",
  optionNames: { check: "verify", limitMs: "timeoutMs" },
  lacks: [],
  remedies: {
    quota: { name: "quotaWaitMs", configure: (stage) => stage.configure("belay.json", { quotaWaitMs: 3_600_000 }) },
  },
  start: ({ task, agent, isolated, background, check, limitMs }) =>
    call("belay_delegate", {
      tasks: [{ task, agent, mode: isolated ? "sandbox" : undefined, verify: check, timeoutMs: limitMs }],
      background,
    }),
  recover: () => call("belay_manage", { action: "resume", id: "last" }),
  undo: call("belay_manage", { action: "undo", id: "last" }),
};

/** Gives the current folder a virtual environment with the `.pth` file that `pip install -e` writes for `src/`. */
export const EDITABLE_INSTALL = `python3 -m venv --without-pip .venv &&
echo "$PWD/src" > "$(.venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/__editable__.shop.pth"`;

const NICO: Product = {
  ...untuned(contestants.NICO),
  tool: "subagent",
  optionNames: { check: "gate", limitMs: "timeoutMs" },
  lacks: [
    "uncommitted files",
    "refusing stale writes",
    "confinement",
    "Claude Code agents",
    "the parent's rights",
    "undo",
    "test cross-checks",
    "waiting for quota",
  ],
  remedies: {
    python: {
      name: "worktreeSetupHook",
      configure(stage) {
        const hook = `${stage.agentDir}/setup.sh`;
        stage.configure("setup.sh", `#!/bin/sh\n${EDITABLE_INSTALL} &&\necho '{"syntheticPaths": [".venv"]}'\n`);
        stage.sh('chmod +x "$PI_CODING_AGENT_DIR/setup.sh"');
        stage.configure("extensions/subagent/config.json", { worktreeSetupHook: hook });
      },
    },
  },
  start: ({ task, agent = "delegate", isolated, background = false, check, limitMs }) =>
    call("subagent", {
      agent,
      task,
      worktree: isolated,
      async: background,
      options: { gate: check, timeoutMs: limitMs },
    }),
  // Its background children have a process of their own, so there is nothing to resume.
  recover: (receipt) => call("bg_wait", { id: idIn(receipt, /\[([\da-f-]{8,})\]/) }),
};

const TINTIN: Product = {
  ...untuned(contestants.TINTIN),
  tool: "Agent",
  optionNames: { check: "gate", limitMs: "max_turns" },
  lacks: [
    "uncommitted files",
    "refusing stale writes",
    "confinement",
    "crash recovery",
    "Claude Code agents",
    "the parent's rights",
    "undo",
    "test cross-checks",
    "waiting for quota",
    "a cap on answers",
  ],
  remedies: {
    misspelt: {
      name: "fallbackSubagent",
      configure: (stage) => stage.configure("subagents.json", { fallbackSubagent: "none" }),
    },
  },
  start({ task, agent = "general-purpose", isolated, background = false, check, limitMs }) {
    const isolation = isolated ? "worktree" : undefined;
    if (!check)
      return call("Agent", {
        subagent_type: agent,
        prompt: task,
        description: "A task",
        isolation,
        run_in_background: background,
        max_turns: limitMs && 1,
      });
    // Only a workflow's step can have a gate. A step that does not pass it gives null.
    const step = `agent(${JSON.stringify(task)}, ${JSON.stringify({ gate: check, isolation })})`;
    const meta = 'export const meta = { name: "job", description: "A task" }';
    return call("SubagentWorkflow", { script: `${meta}\nreturn (await ${step}) ?? "The step failed."` });
  },
  checkedResult: /<task-notification>/,
  recover: (receipt) =>
    call("Agent", {
      subagent_type: "general-purpose",
      resume: idIn(receipt, /Agent ID: (\S+)/),
      prompt: "Go on.",
      description: "A task",
      run_in_background: false,
    }),
};

export const PRODUCTS = [BELAY, NICO, TINTIN];
