import type { Command } from "commander";
import { Commands } from "./commands.ts";

export type Options = Record<string, string | undefined>;
export type Handler = (commands: Commands, args: string[], options: Options) => number | Promise<number>;

export const APPROVE = [
  "--approve",
  "approve the code from the project's files that this needs, as it is now",
] as const;

export interface Subcommands {
  /** Adds a command that takes `--json`, and starts by recovering crashed runs. */
  add(group: Command, name: string, description: string, handle: Handler): Command;
}

export const declare = (group: Command, name: string, description: string): Command =>
  group.command(name).description(description).option("--json", "print JSON");

export function subcommands(packageRoot: string, finish: (exitCode: number) => void): Subcommands {
  return {
    add: (group, name, description, handle) =>
      declare(group, name, description).action(async function (this: Command) {
        const { json, ...options } = this.opts();
        finish(await handle(await Commands.start(packageRoot, Boolean(json)), this.args, options));
      }),
  };
}
