import { dirname, join } from "node:path";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { ChildSpec, Isolation } from "../../../drivers/child.ts";
import { GIT_TOOL } from "../../../rules/rights/capability.ts";
import { clip, counted, messageOf } from "../../../text/plain.ts";
import type { Sdk } from "../../host.ts";
import { COMMANDS } from "./commands.ts";
import { GitReader } from "./reader.ts";

const MAX_REMARK = 4000;
/** One minified file must not use up a whole diff's room. */
const MAX_LINE = 2000;
const NARROWER = 'Ask for less: "--stat" first, then a few paths after "--", or "-n" and "--skip" for commits.';

/** `present` gives the current isolation: a paused child can stay in memory and be resumed with a new one. */
export function gitReaderOf(sdk: Sdk, spec: ChildSpec, present: () => Isolation): GitReader {
  const { plan, cwd, isolation, transcriptFile } = spec;
  return new GitReader({
    root: isolation?.root ?? plan.project,
    cwd,
    checkout: plan.project,
    agentDir: sdk.getAgentDir(),
    folder: join(dirname(transcriptFile), "git-reader"),
    start: isolation && (() => present().gitStart()),
  });
}

export function gitTool(sdk: Sdk, reader: GitReader): ToolDefinition {
  return {
    name: GIT_TOOL,
    label: "Git",
    description:
      `Read-only git, with no shell and no network: ${[...COMMANDS.keys()].join(", ")}. ` +
      'Give the words after "git", unquoted. ["diff", "HEAD"] shows all uncommitted work and names the untracked ' +
      `files; ["diff", "main...HEAD"] shows a branch's. Output is cut at ${sdk.DEFAULT_MAX_LINES} lines or ` +
      `${sdk.formatSize(sdk.DEFAULT_MAX_BYTES)}, so begin a large diff with "--stat".`,
    parameters: {
      type: "object",
      properties: { args: { type: "array", items: { type: "string" } } },
      required: ["args"],
    },
    async execute(_id, input, signal) {
      const { output, remarks } = await reader.run((input as { args: string[] }).args, signal).catch((error) => {
        throw new Error(clip(messageOf(error), MAX_REMARK));
      });
      const lines = output.replace(/\n$/, "").split("\n");
      const shown = sdk.truncateHead(lines.map((line) => sdk.truncateLine(line, MAX_LINE).text).join("\n"));
      const cut = shown.truncated ? [`Cut after ${counted(shown.outputLines, "line")}. ${NARROWER}`] : [];
      const notes = [...cut, ...remarks].map((remark) => `[${clip(remark, MAX_REMARK)}]`);
      const text = [shown.content || "(no output)", ...notes].join("\n\n");
      return { content: [{ type: "text", text }], details: undefined };
    },
  };
}
