// An extension whose tool reports the memory of Pi's process after a full garbage collection.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function probe(pi: ExtensionAPI): void {
  setFlagsFromString("--expose-gc");
  const collect: NodeJS.GCFunction = runInNewContext("gc");
  pi.registerTool({
    name: "weigh",
    label: "Weigh",
    description: "Reports the memory in use.",
    parameters: { type: "object", properties: {} },
    async execute() {
      // The second takes what the first one's finalizers let go.
      await collect({ type: "major", execution: "async" });
      await collect({ type: "major", execution: "async" });
      return { content: [{ type: "text", text: JSON.stringify(process.memoryUsage()) }], details: {} };
    },
  });
}
