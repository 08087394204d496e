import { call, say } from "../../src/testing/index.ts";
import { BELAY, OTHER } from "../contestants.ts";
import { nth } from "../requests.ts";
import { type Metric, scenario } from "../scenario.ts";
import { MODELS, modelsJson, sharedPrefix } from "../wires.ts";

const metricOf = (wire: string): [string, Metric] => [
  wire,
  {
    label: `Share of its parent's request that a fork does not start with, on ${wire}, %`,
    target: { atMost: 5 },
    decimals: 1,
  },
];

export const prefix = scenario({
  contestants: [BELAY, OTHER],
  // Its figures never vary.
  rounds: 1,
  warmUp: false,
  metrics: Object.fromEntries(Object.keys(MODELS).map(metricOf)),
  async measure(stage) {
    stage.configure("models.json", modelsJson(stage.model));
    stage.write("notes.md", "A line of the project's notes.\n".repeat(500));
    const sample: Record<string, number> = {};
    for (const [wire, model] of Object.entries(MODELS)) {
      const [defaultProvider, defaultModel] = model.split("/");
      stage.configure("settings.json", { defaultProvider, defaultModel });
      const fork = stage.model.on("Look again.", say("Seen."));
      const delegate = call("belay_delegate", { tasks: [{ task: "Look again.", mode: "fork" }] });
      const parent = stage.model.on("hello", call("read", { path: "notes.md" }), delegate, say("Done."));
      await stage.pi("hello");
      sample[wire] = 100 - 100 * sharedPrefix(nth(parent, 1), nth(fork, 0));
    }
    return sample;
  },
});
