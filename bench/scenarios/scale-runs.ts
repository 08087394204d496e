import { fileURLToPath } from "node:url";
import { call, type Reply, say } from "../../src/testing/index.ts";
import { BELAY, FLOOR, OTHER } from "../contestants.ts";
import type { Weight } from "../probe.ts";
import { carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const PROBE = fileURLToPath(import.meta.resolve("../probe.ts"));
/** The most that one call takes. */
const BATCH = 64;
const HIBERNATE_MS = 500;
/** V8 gives memory back by itself once a process has been quiet for a while. */
const REST_MS = 30_000;
const WEIGHINGS = [
  call("weigh", {}, { delayMs: 2 * HIBERNATE_MS }),
  call("weigh", { collect: true }, { delayMs: REST_MS }),
];

/** In one Pi: a reader that loads the code, then `calls` batches, with the `weighings` before and after them. */
async function runBatches(stage: Stage, { startReaders }: typeof FLOOR, calls: number, weighings: Reply[] = []) {
  const batch = (index: number): string[] => Array.from({ length: BATCH }, (_, run) => `Read ${index}-${run}.`);
  const batches = Array.from({ length: calls }, (_, index) => batch(index));
  stage.model.on("Read", call("read", { path: "file.txt" }), ({ messages }) =>
    say(`${messages[0]?.text} ${messages.at(-1)?.text}`),
  );
  const steps = [startReaders(["Read first."]), ...weighings, ...batches.map(startReaders), ...weighings, say("Done.")];
  const parent = stage.model.on("Delegate", ...steps);
  await stage.pi("Delegate in batches.", { probe: PROBE });
  const start = 1 + weighings.length;
  const end = start + calls;
  for (const [index, tasks] of batches.entries()) {
    const answers = tasks.map((task) => `${task} Content.`);
    carrying(parent, start + index + 1, answers);
  }
  const weight = (index: number): Weight => JSON.parse(carrying(parent, index, ["young"]).messages.at(-1)?.text ?? "");
  return {
    ms: nth(parent, end).at - nth(parent, start).at,
    weighed: (which: number) => ({ before: weight(2 + which), after: weight(end + 1 + which) }),
  };
}

export const scaleRuns = scenario({
  contestants: [FLOOR, BELAY, OTHER],
  rounds: 3,
  warmUp: false,
  metrics: {
    few: { label: "64 readers in one Pi, ms" },
    many: { label: "640 readers, ms" },
    ratio: { label: "640 against 64, times", decimals: 1, target: { atMost: 12 } },
    residentBefore: { label: "Resident size before the 640, MiB" },
    resident: { label: "Just after their hibernation, times that", decimals: 2, target: { atMost: 1.5 } },
    growth: { label: "That growth, MiB" },
    youngGrowth: { label: "Of that, V8's young generation, MiB" },
    restedBefore: { label: "Resident size before the 640, after 30 s of rest, MiB" },
    rested: { label: "After them and 30 s of rest, times that", decimals: 2, target: { atMost: 1.5 } },
    liveBefore: { label: "Live memory before the 640, MiB" },
    live: { label: "After them, times that", decimals: 2, target: { atMost: 1.25 } },
  },
  prepare(stage) {
    stage.configure("belay.json", { concurrency: 32, hibernateMs: HIBERNATE_MS });
    stage.commit({ "file.txt": "Content." });
  },
  async measure(stage, contestant) {
    const few = (await runBatches(stage, contestant, 1)).ms;
    const { ms: many, weighed } = await runBatches(stage, contestant, 10, WEIGHINGS);
    const [soon, rested] = [weighed(0), weighed(1)];
    return {
      few,
      many,
      ratio: many / few,
      residentBefore: soon.before.resident,
      resident: soon.after.resident / soon.before.resident,
      growth: soon.after.resident - soon.before.resident,
      youngGrowth: soon.after.young - soon.before.young,
      restedBefore: rested.before.resident,
      rested: rested.after.resident / rested.before.resident,
      liveBefore: rested.before.live,
      live: rested.after.live / rested.before.live,
    };
  },
});
