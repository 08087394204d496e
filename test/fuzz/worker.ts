import { enableCompileCache, flushCompileCache } from "node:module";
import { inspect } from "node:util";
import { parentPort, workerData } from "node:worker_threads";
import * as fc from "fast-check";
import type { Claim } from "./claim.ts";

const { module, name, seed, scale } = workerData;
// Every claim has a new thread, which would otherwise strip the types from the same source again.
enableCompileCache();
const { inputs, holds, examples = [], runs = 300 }: Claim = (await import(module)).claims[name];
flushCompileCache();

await fc.assert(
  fc.asyncProperty(inputs, async (input) => {
    parentPort?.postMessage(inspect(input, { depth: 6, maxStringLength: 500 }));
    await holds(input);
  }),
  { seed, numRuns: examples.length + Math.ceil(runs * scale), examples: examples.map((input) => [input]) },
);
