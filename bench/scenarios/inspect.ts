import { bash } from "../../src/testing/index.ts";
import { runChild } from "../child.ts";
import { BELAY, COPY } from "../contestants.ts";
import { generate, pathOf } from "../repository.ts";
import { carrying } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

async function timeFirstCommand(stage: Stage, mode: string): Promise<number> {
  const { calledAt, requests } = await runChild(stage, mode, [bash(`cat ${pathOf(19_999)}`)]);
  return carrying(requests, 1, ["value19999"]).at - calledAt;
}

export const inspect = scenario({
  contestants: [BELAY, COPY],
  rounds: 5,
  metrics: {
    writer: { label: "A sandboxed writer on 20,000 files: the call to its first command's result, ms" },
    reader: { label: "The same in mode `inspect`, ms" },
    times: { label: "`inspect` against the writer, times", decimals: 2, target: { atMost: 1 } },
  },
  prepare: (stage) => generate(stage, 20_000),
  async measure(stage) {
    const writer = await timeFirstCommand(stage, "sandbox");
    const reader = await timeFirstCommand(stage, "inspect");
    return { writer, reader, times: reader / writer };
  },
});
