// An extension whose tool reports the memory of Pi's process after a full garbage collection.
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** In bytes. `young` is the resident part of V8's young generation, the space in which new objects are made. */
export type Weight = NodeJS.MemoryUsage & { young: number };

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
      const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
      const weight: Weight = { ...process.memoryUsage(), young: young?.physical_space_size ?? Number.NaN };
      return { content: [{ type: "text", text: JSON.stringify(weight) }], details: {} };
    },
  });
}
