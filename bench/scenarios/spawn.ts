import { say } from "../../src/testing/index.ts";
import { DELEGATORS } from "../contestants.ts";
import { asTask, carrying, nth } from "../requests.ts";
import { AS_THE_BEST_PEER, scenario } from "../scenario.ts";

export const spawn = scenario({
  contestants: DELEGATORS,
  rounds: 11,
  metrics: {
    firstOut: { label: "First call to the child's first request, ms", target: AS_THE_BEST_PEER },
    secondOut: { label: "Second call to the child's first request, ms", target: AS_THE_BEST_PEER },
    firstBack: { label: "First answer to the parent's next request, ms" },
    secondBack: { label: "Second answer to the parent's next request, ms" },
  },
  async measure(stage, { startReaders }) {
    const children = stage.model.on(asTask("Answer."), say("Forty-two."));
    const delegation = startReaders(["Answer."]);
    const parent = stage.model.on("Delegate", delegation, delegation, say("Done."));
    await stage.pi("Delegate twice.");
    // The model replies at once, so a request's arrival is also the time of its reply.
    const out = (call: number): number => nth(children, call).at - nth(parent, call).at;
    const back = (call: number): number => carrying(parent, call + 1, ["Forty-two."]).at - nth(children, call).at;
    return { firstOut: out(0), secondOut: out(1), firstBack: back(0), secondBack: back(1) };
  },
});
