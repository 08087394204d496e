import { fileURLToPath } from "node:url";
import { call, say } from "../../src/testing/index.ts";
import { BELAY, FLOOR, OTHER } from "../contestants.ts";
import type { Weight } from "../probe.ts";
import { carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const PROBE = fileURLToPath(import.meta.resolve("../probe.ts"));
/** The most that one call takes. */
const BATCH = 64;
const HIBERNATE_MS = 500;
const WEIGH = call("weigh", {}, { delayMs: 2 * HIBERNATE_MS });
const MIB = 2 ** 20;

/** In one Pi: a reader that loads the code, then `calls` batches, with a weighing before and after them. */
async function runBatches(stage: Stage, { startReaders }: typeof FLOOR, calls: number) {
  const batch = (index: number): string[] => Array.from({ length: BATCH }, (_, run) => `Read ${index}-${run}.`);
  const batches = Array.from({ length: calls }, (_, index) => batch(index));
  stage.model.on("Read", call("read", { path: "file.txt" }), ({ messages }) =>
    say(`${messages[0]?.text} ${messages.at(-1)?.text}`),
  );
  const steps = [startReaders(["Read first."]), WEIGH, ...batches.map(startReaders), WEIGH, say("Done.")];
  const parent = stage.model.on("Delegate", ...steps);
  await stage.pi("Delegate in batches.", { probe: PROBE });
  const [start, end] = [2, 2 + calls];
  for (const [index, tasks] of batches.entries()) {
    const answers = tasks.map((task) => `${task} Content.`);
    carrying(parent, start + index + 1, answers);
  }
  const weight = (index: number) => {
    const usage: Weight = JSON.parse(carrying(parent, index, ["heapUsed"]).messages.at(-1)?.text ?? "");
    return { live: (usage.heapUsed + usage.external) / MIB, resident: usage.rss / MIB, young: usage.young / MIB };
  };
  return { ms: nth(parent, end).at - nth(parent, start).at, before: weight(start), after: weight(end + 1) };
}

export const scaleRuns = scenario({
  contestants: [FLOOR, BELAY, OTHER],
  rounds: 3,
  warmUp: false,
  metrics: {
    few: { label: "64 readers in one Pi, ms" },
    many: { label: "640 readers, ms" },
    ratio: { label: "640 against 64, times", decimals: 1, target: { atMost: 12 } },
    liveBefore: { label: "Live memory before the 640, MiB" },
    live: { label: "After their hibernation, times that", decimals: 2, target: { atMost: 1.25 } },
    residentBefore: { label: "Resident size before the 640, MiB" },
    resident: { label: "After their hibernation, times that", decimals: 2, target: { atMost: 1.5 } },
    growth: { label: "Growth of the resident size, MiB" },
    youngGrowth: { label: "Of that, V8's young generation, MiB" },
  },
  prepare(stage) {
    stage.configure("belay.json", { concurrency: 32, hibernateMs: HIBERNATE_MS });
    stage.commit({ "file.txt": "Content." });
  },
  async measure(stage, contestant) {
    const few = (await runBatches(stage, contestant, 1)).ms;
    const { ms: many, before, after } = await runBatches(stage, contestant, 10);
    return {
      few,
      many,
      ratio: many / few,
      liveBefore: before.live,
      live: after.live / before.live,
      residentBefore: before.resident,
      resident: after.resident / before.resident,
      growth: after.resident - before.resident,
      youngGrowth: after.young - before.young,
    };
  },
});
