// What every subcommand is made from.
import type { Command } from "commander";
import { Refusal } from "../../contract/refusal.ts";
import { crashNotice } from "../../reports/terminal.ts";
import { findRun, runsOfProject } from "../../runs/lookup.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import type { RunRecord } from "../../store/record.ts";
import { Store } from "../../store/store.ts";
import { WorkflowStore } from "../../store/workflows.ts";
import { agentDir } from "./agent-dir.ts";
import { warn } from "./output.ts";

export interface Cli {
  store: Store;
  packageRoot: string;
  json: boolean;
}

export type Options = Record<string, string | undefined>;

/** Does a subcommand's work, and returns its exit code. */
export type Handler = (cli: Cli, args: string[], options: Options) => number | Promise<number>;

/** Adds a command that takes `--json`, and starts by recovering crashed runs. */
export type Add = (group: Command, name: string, description: string, handle: Handler) => Command;

export const RUN_ID = ["<id>", 'a run\'s id, a prefix of it, its name, or "last"'] as const;
export const APPROVE = [
  "--approve",
  "approve the code from the project's files that this needs, as it is now",
] as const;

export const declare = (group: Command, name: string, description: string): Command =>
  group.command(name).description(description).option("--json", "print JSON");

export function adder(packageRoot: string, finish: (exitCode: number) => void): Add {
  return (group, name, description, handle) =>
    declare(group, name, description).action(async function (this: Command) {
      const { json, ...options } = this.opts();
      const store = new Store(agentDir());
      const { paused, problems } = await recoverCrashed(store);
      for (const notice of [...(paused.length ? [crashNotice(paused)] : []), ...problems]) warn(notice);
      finish(await handle({ store, packageRoot, json: Boolean(json) }, this.args, options));
    });
}

/** The run of this project that `RUN_ID` names. */
export function runNamed({ store }: Cli, reference = ""): RunRecord {
  if (new WorkflowStore(store).read(reference)) {
    throw new Refusal(
      `${reference} is a run of a workflow. Use "belay workflow show ${reference}" or "belay workflow resume ${reference}".`,
    );
  }
  return findRun(store, reference, [() => runsOfProject(store, process.cwd())]);
}
