// A folder of the view can be made of several real ones. Pi's tools that read folders know only of one.
import { basename } from "node:path";
import type { ViewFiles } from "../../exec/view.ts";
import type { Host } from "../host.ts";
import { textOf } from "./gate.ts";
import type { AnyTool } from "./tools.ts";

function listing({ sdk }: Host, cwd: string, files: () => ViewFiles): AnyTool {
  const plain: AnyTool = sdk.createLsToolDefinition(cwd);
  return {
    ...plain,
    async execute(id, args, signal, onUpdate, ctx) {
      const { path } = args as { path: string };
      const entries = new Map((await files().list(path)).map(({ name, isFolder }) => [name, isFolder]));
      const operations = {
        exists: () => true,
        stat: (file: string) => ({ isDirectory: () => file === path || entries.get(basename(file)) === true }),
        readdir: () => [...entries.keys()],
      };
      // With nothing to list, Pi's own tool says whether the folder is empty, missing or a file.
      const tool: AnyTool = entries.size ? sdk.createLsToolDefinition(cwd, { operations }) : plain;
      return tool.execute(id, args, signal, onUpdate, ctx);
    },
  };
}

function inEachLayer(tool: AnyTool, files: () => ViewFiles): AnyTool {
  return {
    ...tool,
    async execute(id, args, signal, onUpdate, ctx) {
      const input = args as { path: string };
      const places = await files().locate(input.path);
      if (places.length < 2) return tool.execute(id, args, signal, onUpdate, ctx);
      const texts = [];
      for (const path of places)
        texts.push(textOf((await tool.execute(id, { ...input, path }, signal, undefined, ctx)).content));
      const found = texts.filter((text) => !/^No (matches|files) found/.test(text));
      const lines = new Set((found.length ? found : texts).flatMap((text) => text.split("\n")));
      return { content: [{ type: "text", text: [...lines].join("\n") }], details: undefined };
    },
  };
}

/** Those of Pi's `ls`, `grep` and `find` that `names` holds and no extension has replaced, reading through the view. */
export function viewTools(host: Host, cwd: string, names: readonly string[], files: () => ViewFiles): AnyTool[] {
  const { sdk, session } = host;
  const makers = new Map<string, () => AnyTool>([
    ["ls", () => listing(host, cwd, files)],
    ["grep", () => inEachLayer(sdk.createGrepToolDefinition(cwd), files)],
    ["find", () => inEachLayer(sdk.createFindToolDefinition(cwd), files)],
  ]);
  return names.flatMap((name) => (session.extensionRunner.getToolDefinition(name) ? [] : (makers.get(name)?.() ?? [])));
}
