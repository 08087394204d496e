// What every subcommand is made from.

import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { expandHome } from "../../base/paths.ts";
import type { Terms } from "../../contract/cli.ts";
import { optionalTime } from "../../contract/values.ts";
import { crashNotice } from "../../reports/terminal.ts";
import { Runs } from "../../runs/service.ts";
import type { Store } from "../../store/store.ts";
import { warn } from "./output.ts";

export interface Cli {
  runs: Runs;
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

export const WAIT_FOR_QUOTA = [
  "--wait-for-quota <time>",
  "wait up to this long, in all, for usage limits to end: 90m, 8h; 0 does not wait",
] as const;

/** What `--approve` and `--wait-for-quota` ask for. */
export const termsOf = ({ approve, waitForQuota }: Options): Terms => ({
  approve: Boolean(approve),
  quotaWaitMs: optionalTime(waitForQuota, "--wait-for-quota"),
});

export const declare = (group: Command, name: string, description: string): Command =>
  group.command(name).description(description).option("--json", "print JSON");

export function adder(packageRoot: string, finish: (exitCode: number) => void): Add {
  return (group, name, description, handle) =>
    declare(group, name, description).action(async function (this: Command) {
      const { json, ...options } = this.opts();
      const runs = new Runs({ agentDir: agentDir(), cwd: process.cwd() }, packageRoot);
      const { paused, problems } = await runs.recover();
      for (const notice of [...(paused.length ? [crashNotice(paused)] : []), ...problems]) warn(notice);
      finish(await handle({ runs, store: runs.store, packageRoot, json: Boolean(json) }, this.args, options));
    });
}

/** Where Pi keeps the user's set-up. */
export function agentDir(): string {
  const chosen = process.env.PI_CODING_AGENT_DIR;
  return chosen ? resolve(expandHome(chosen)) : join(homedir(), ".pi", "agent");
}
