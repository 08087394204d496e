import { say } from "../../src/testing/index.ts";
import { EVERYONE } from "../contestants.ts";
import { nth } from "../requests.ts";
import { scenario } from "../scenario.ts";

export const startup = scenario({
  contestants: EVERYONE,
  metrics: { ms: { label: "`pi -p hello`, ms", target: { ratio: 1.1 } } },
  async measure(stage) {
    const requests = stage.model.on("hello", say("Hello."));
    const { ms } = await stage.pi("hello");
    nth(requests, 0);
    return { ms };
  },
});
