import { access, constants, readFile } from "node:fs/promises";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { isObject } from "../../contract/values.ts";
import type { ChildListener, ToolCall } from "../../drivers/child.ts";
import { ASK_TOOL, capabilityOf, GIT_TOOL, WEB_SWITCH } from "../../rules/rights/capability.ts";
import { oneLine } from "../../text/plain.ts";
import type { Host } from "../host.ts";
import type { Shell } from "../shell.ts";

// biome-ignore lint/suspicious/noExplicitAny: Pi's own type for a list of tools with different schemas.
export type AnyTool = ToolDefinition<any, any, any>;

/** Without the abort signal, so that a write that was made is never reported as aborted. */
function uncuttable(tool: AnyTool): AnyTool {
  return { ...tool, execute: (id, args, _signal, onUpdate, ctx) => tool.execute(id, args, undefined, onUpdate, ctx) };
}

function askTool(listener: () => ChildListener): AnyTool {
  return {
    name: ASK_TOOL,
    label: "Ask",
    description:
      "Ask the agent that gave you this task, and wait for its answer. Only when you cannot go on without it.",
    parameters: { type: "object", properties: { question: { type: "string" } }, required: ["question"] },
    executionMode: "sequential",
    async execute(_id, args) {
      const text = await listener().askParent((args as { question: string }).question);
      return { content: [{ type: "text", text }], details: undefined };
    },
  };
}

export const webToolsAmong = (names: readonly string[]): string[] =>
  names.filter((name) => capabilityOf(name) === "web");

/** A child's web tools are on from the start. The extension's own switch would want all of them, or act on the parent. */
export function webSwitch(names: readonly string[]): AnyTool {
  const text = `Your web tools are on: ${
    webToolsAmong(names)
      .filter((name) => name !== WEB_SWITCH)
      .join(", ") || "none"
  }.`;
  return {
    name: WEB_SWITCH,
    label: "Web tools",
    description: text,
    parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text }], details: undefined }),
  };
}

/**
 * Pi's writing and shell tools on Belay's operations. A tool that an extension has replaced in the parent stays
 * replaced, since the replacement may be a sandbox; only a confined shell is always Belay's.
 */
export function ownTools(
  { sdk, session }: Host,
  cwd: string,
  names: readonly string[],
  shell: Shell,
  listener: () => ChildListener,
): AnyTool[] {
  const writeFile = (path: string, content: string): Promise<void> => listener().writeFile(path, content);
  const makers: Record<string, () => AnyTool> = {
    [ASK_TOOL]: () => askTool(listener),
    // The write makes its own folders.
    write: () => uncuttable(sdk.createWriteToolDefinition(cwd, { operations: { writeFile, mkdir: async () => {} } })),
    edit: () => {
      // Pi lets one edit of a file run at a time.
      const lastRead = new Map<string, Buffer>();
      const operations = {
        writeFile: (path: string, content: string) =>
          listener()
            .writeFile(path, content, lastRead.get(path))
            .finally(() => lastRead.delete(path)),
        async readFile(path: string) {
          const bytes = await readFile(path);
          lastRead.set(path, bytes);
          return bytes;
        },
        access: (path: string) => access(path, constants.R_OK | constants.W_OK),
      };
      return uncuttable(sdk.createEditToolDefinition(cwd, { operations }));
    },
    bash: () =>
      shell.notingLogs<AnyTool>(
        sdk.createBashToolDefinition(cwd, {
          operations: shell,
          // The sandbox passes on none of Pi's variables.
          exposeSessionEnvironment: !shell.isConfined,
          commandPrefix: session.settingsManager.getShellCommandPrefix(),
        }),
      ),
    powershell: () =>
      shell.notingLogs<AnyTool>(
        sdk.createPowerShellToolDefinition(cwd, { spawnHook: (spawn) => ({ ...spawn, env: shell.marked(spawn.env) }) }),
      ),
  };
  const isReplaced = (name: string): boolean =>
    session.extensionRunner.getToolDefinition(name) !== undefined && !(name === "bash" && shell.isConfined);
  return names.flatMap((name) => (Object.hasOwn(makers, name) && !isReplaced(name) && makers[name]?.()) || []);
}

export function describeCall(tool: string, input: unknown): Pick<ToolCall, "tool" | "argument" | "summary"> {
  const args = isObject(input) ? input : {};
  const words = tool === GIT_TOOL && Array.isArray(args.args) ? args.args.join(" ") : undefined;
  const main = [words, args.command, args.pattern, args.path, args.question].find((value) => typeof value === "string");
  const argument = oneLine(String(main ?? JSON.stringify(args)), 300);
  return { tool, argument, summary: oneLine(`${tool}: ${argument}`, 300) };
}
