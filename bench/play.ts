import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ScriptedModel } from "../src/testing/index.ts";
import { messageOf } from "../src/text/plain.ts";
import { withSharedCache } from "../test/support/pi-subagents.ts";
import type { Contestant } from "./contestants.ts";
import type { Sample, Scenario } from "./scenario.ts";
import { Stage } from "./stage.ts";
import { WIRES } from "./wires.ts";

const ROUNDS_FOR_THE_SLOW = 3;

export interface Result {
  name: string;
  scenario: Scenario;
  samples: Map<Contestant, Sample[]>;
}

/** Measures a scenario's contestants in turns, so that a change in the machine's load falls on them all. */
export async function play(name: string, scenario: Scenario): Promise<Result> {
  const root = withSharedCache(realpathSync(mkdtempSync(join(tmpdir(), "belay-bench-"))));
  const model = await ScriptedModel.start(WIRES);
  const entries: { contestant: Contestant; stage: Stage; setup: unknown; samples: Sample[] }[] = [];
  try {
    for (const contestant of scenario.contestants) {
      const stage = new Stage(root, model, contestant);
      entries.push({ contestant, stage, setup: await scenario.prepare?.(stage), samples: [] });
    }
    // Round 0 is the warm-up.
    for (let round = scenario.warmUp === false ? 1 : 0; round <= scenario.rounds; round++) {
      const playing = entries.filter(
        ({ contestant }) => round <= ROUNDS_FOR_THE_SLOW || !scenario.slow?.includes(contestant),
      );
      // The order rotates, so that nobody always goes first.
      const first = round % playing.length;
      for (const { contestant, stage, setup, samples } of [...playing.slice(first), ...playing.slice(0, first)]) {
        const sample = await scenario.measure(stage, contestant, setup).catch((error) => {
          throw new Error(`${contestant.name} failed in ${name}: ${messageOf(error)}`);
        });
        if (round > 0) samples.push(sample);
      }
    }
    return { name, scenario, samples: new Map(entries.map(({ contestant, samples }) => [contestant, samples])) };
  } finally {
    for (const { setup } of entries) await scenario.finish?.(setup);
    await model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  }
}
