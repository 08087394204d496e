import { say } from "../../src/testing/index.ts";
import { BARE, EVERYONE, NICO, TINTIN } from "../contestants.ts";
import { nth } from "../requests.ts";
import { scenario } from "../scenario.ts";

export const startup = scenario({
  contestants: EVERYONE,
  rounds: 21,
  slow: [NICO, TINTIN],
  metrics: {
    cpuMs: { label: "`pi -p hello`, ms of CPU time", target: { times: 1.02, of: "the floor" } },
    ms: { label: "The same by the clock, ms" },
  },
  async measure(stage, contestant) {
    const requests = stage.model.on("hello", say("Hello."));
    const { ms, cpuMs } = await stage.pi("hello", { cpu: true });
    const delegates = nth(requests, 0).tools.some((tool) => /delegate|agent|floor/i.test(tool));
    if (contestant !== BARE && !delegates) throw new Error("Its tool was not offered to the model.");
    return { cpuMs, ms };
  },
});
