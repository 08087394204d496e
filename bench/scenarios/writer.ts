import { ISOLATORS } from "../contestants.ts";
import { generate } from "../repository.ts";
import { scenario } from "../scenario.ts";
import { twoWriters } from "../writers.ts";

export const writer = scenario({
  contestants: ISOLATORS,
  rounds: 5,
  metrics: {
    firstRequest: { label: "Isolated writer on 20,000 files: first call to its first request, ms" },
    firstResult: { label: "First call to its result, ms" },
    request: { label: "Second call to its first request, ms", target: { times: 0.2, of: "the best peer" } },
    ready: { label: "Second call to the end of its `write`, workspace included, ms" },
    result: {
      label: "Second call to its result, Belay's landing included, ms",
      target: { times: 0.18, of: "the best peer" },
    },
  },
  prepare: (stage) => generate(stage, 20_000),
  async measure(stage, player) {
    const { first, second } = await twoWriters(stage, player);
    return { firstRequest: first.request, firstResult: first.result, ...second };
  },
});
