import { say } from "../../src/testing/index.ts";
import { BELAY } from "../contestants.ts";
import { nth } from "../requests.ts";
import { scenario } from "../scenario.ts";

const FILES = 500;

const file = (n: number): string =>
  `---\nname: expert-${n}\ndescription: ${"Knows one subject well. ".repeat(10)}\ntools: Read, Grep\n---\n${"Take care.\n".repeat(500)}`;

/** Belay against itself, in a project without agent files and in one with many. */
export const agents = scenario({
  contestants: [BELAY],
  rounds: 11,
  metrics: {
    percent: {
      label: `\`pi -p hello\` with ${FILES} agent files, % of the CPU time with none`,
      target: { atMost: 105 },
    },
    characters: { label: "Their list in the prompt, characters", target: { atMost: 1800 } },
  },
  prepare(stage) {
    stage.commit(Object.fromEntries(Array.from({ length: FILES }, (_, n) => [`many/expert-${n}.md`, file(n)])));
  },
  async measure(stage) {
    const requests = stage.model.on("hello", say("Hello."));
    const none = await stage.pi("hello", { cpu: true });
    stage.git("mv", "many", ".agents");
    const many = await stage.pi("hello", { cpu: true });
    stage.git("mv", ".agents", "many");
    const list = /<belay_agents>\n(.*)\n<\/belay_agents>/s.exec(nth(requests, 1).system)?.[1];
    if (!list?.includes("expert-")) throw new Error("The prompt lists none of the agents.");
    return { percent: (100 * many.cpuMs) / none.cpuMs, characters: list.length };
  },
});
