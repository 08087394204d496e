import { BELAY, OTHER } from "../contestants.ts";
import { generate, timeStatus } from "../repository.ts";
import { scenario } from "../scenario.ts";
import { twoWriters } from "../writers.ts";

export const scaleFiles = scenario({
  contestants: [BELAY, OTHER],
  rounds: 3,
  metrics: {
    few: { label: "An isolated writer's second call to its result: 20,000 files, ms" },
    many: { label: "200,000 files, ms" },
    ratio: { label: "200,000 against 20,000, times", decimals: 1, target: { atMost: 12 } },
    status: { label: "`git status` on 200,000 files, ms" },
    inStatusRuns: { label: "The writer on 200,000 files, in `git status` runs", decimals: 2, target: { atMost: 3 } },
  },
  async prepare(stage) {
    const large = stage.another();
    await generate(stage, 20_000);
    await generate(large, 200_000);
    return large;
  },
  async measure(stage, player, large) {
    const few = (await twoWriters(stage, player)).second.result;
    const many = (await twoWriters(large, player)).second.result;
    const status = timeStatus(large);
    return { few, many, ratio: many / few, status, inStatusRuns: many / status };
  },
});
