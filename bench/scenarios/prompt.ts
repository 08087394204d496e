import { say } from "../../src/testing/index.ts";
import { DELEGATORS } from "../contestants.ts";
import { nth } from "../requests.ts";
import { scenario } from "../scenario.ts";

const AGENT_LIST = /<belay_agents>.*?<\/belay_agents>/s;

export const prompt = scenario({
  contestants: DELEGATORS,
  // Its figures never vary.
  rounds: 1,
  warmUp: false,
  metrics: {
    added: { label: "Characters added to a request", target: { atMost: 4200 } },
    agents: { label: "Characters of Belay's agent list, on top", target: { atMost: 1800 } },
  },
  async measure(stage) {
    const requests = stage.model.on("hello", say("Hello."));
    // Both in one folder, since the system prompt names it.
    await stage.pi("hello", { bare: true });
    await stage.pi("hello");
    const [bare, loaded] = [nth(requests, 0), nth(requests, 1)];
    if (loaded.tools.length <= bare.tools.length) throw new Error("It added no tool.");
    const list = AGENT_LIST.exec(loaded.system)?.[0];
    const agents = list ? JSON.stringify(list).length - '""'.length : 0;
    return {
      added: JSON.stringify(loaded.body).length - JSON.stringify(bare.body).length - agents,
      agents: agents || undefined,
    };
  },
});
