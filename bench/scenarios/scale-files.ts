import { BELAY } from "../contestants.ts";
import { generate } from "../repository.ts";
import { scenario } from "../scenario.ts";
import { twoWriters } from "../writers.ts";

export const scaleFiles = scenario({
  contestants: [BELAY],
  rounds: 3,
  metrics: {
    few: { label: "An isolated writer's second call to its result: 20,000 files, ms" },
    many: { label: "200,000 files, ms" },
    ratio: { label: "200,000 against 20,000, times", decimals: 1, target: { atMost: 12 } },
  },
  async prepare(stage) {
    const large = stage.another();
    await generate(stage, 20_000);
    await generate(large, 200_000);
    return large;
  },
  async measure(stage, belay, large) {
    const few = (await twoWriters(stage, belay)).second.result;
    const many = (await twoWriters(large, belay)).second.result;
    return { few, many, ratio: many / few };
  },
});
