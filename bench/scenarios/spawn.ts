import { say } from "../../src/testing/index.ts";
import { DELEGATORS, EXAMPLE, NICO } from "../contestants.ts";
import { asTask, carrying, nth } from "../requests.ts";
import { AS_THE_BEST_PEER, scenario, type Target } from "../scenario.ts";

/** Belay loads its code while a model thinks, which an instant one gives it no time for. */
const THINK_MS = 300;
const NEAR_THE_FLOOR: Target = { times: 1.4, of: "the floor" };

export const spawn = scenario({
  contestants: DELEGATORS,
  rounds: 15,
  slow: [NICO, EXAMPLE],
  metrics: {
    firstOut: { label: "First call to the child's first request, ms", target: [NEAR_THE_FLOOR, AS_THE_BEST_PEER] },
    secondOut: { label: "Second call to the child's first request, ms", target: AS_THE_BEST_PEER },
    slowOut: { label: "First call to the child's first request, after a reply of 300 ms, ms", target: NEAR_THE_FLOOR },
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
    const slow = stage.model.on("Think", { ...delegation, delayMs: THINK_MS }, say("Done."));
    await stage.pi("Think, then delegate.");
    const slowOut = nth(children, 2).at - nth(slow, 0).at - THINK_MS;
    return { slowOut, firstOut: out(0), secondOut: out(1), firstBack: back(0), secondBack: back(1) };
  },
});
