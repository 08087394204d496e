// An extension whose tool reports the memory of Pi's process.
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** In MiB. */
export interface Weight {
  resident: number;
  /** The resident part of V8's young generation, the space in which new objects are made. */
  young: number;
  /** The heap in use plus external memory. It is only garbage-free if the call asked to `collect`. */
  live: number;
}

const MIB = 2 ** 20;

export default function probe(pi: ExtensionAPI): void {
  setFlagsFromString("--expose-gc");
  const gc: NodeJS.GCFunction = runInNewContext("gc");
  pi.registerTool({
    name: "weigh",
    label: "Weigh",
    description: "Reports the memory in use.",
    parameters: { type: "object", properties: { collect: { type: "boolean" } } },
    async execute(_id, args) {
      // Before any forced collection, which a user's Pi never has.
      const resident = process.memoryUsage.rss() / MIB;
      const space = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
      if ((args as { collect?: boolean }).collect) {
        // The second takes what the first one's finalizers let go.
        await gc({ type: "major", execution: "async" });
        await gc({ type: "major", execution: "async" });
      }
      const { heapUsed, external } = process.memoryUsage();
      const young = (space?.physical_space_size ?? Number.NaN) / MIB;
      const weight: Weight = { resident, young, live: (heapUsed + external) / MIB };
      return { content: [{ type: "text", text: JSON.stringify(weight) }], details: {} };
    },
  });
}
