import { call, say } from "../../src/testing/index.ts";
import { DELEGATORS, EXAMPLE, NICO } from "../contestants.ts";
import { asTask, carrying, nth } from "../requests.ts";
import { AS_THE_BEST_PEER, scenario } from "../scenario.ts";

const SLOW = { delayMs: 200 };
const READERS = Array.from({ length: 32 }, (_, index) => ({
  task: `Read file ${index}.`,
  path: `${index}.txt`,
  content: `Content ${index}.`,
  answer: `Answer ${index}.`,
}));

export const readers = scenario({
  contestants: DELEGATORS,
  rounds: 9,
  slow: [NICO, EXAMPLE],
  metrics: {
    ms: { label: "32 readers, ms", target: [{ times: 1.1, of: "the floor" }, AS_THE_BEST_PEER] },
    peakMiB: { label: "32 readers, peak memory of all processes, MiB", target: AS_THE_BEST_PEER },
  },
  prepare: (stage) => stage.commit(Object.fromEntries(READERS.map(({ path, content }) => [path, content]))),
  async measure(stage, { startReaders }) {
    const children = READERS.map(({ task, path, content, answer }) => ({
      content,
      requests: stage.model.on(asTask(task), call("read", { path }, SLOW), say(answer, SLOW)),
    }));
    const parent = stage.model.on("Delegate", startReaders(READERS.map(({ task }) => task)), say("Done."));
    const { peakMiB } = await stage.pi("Delegate to readers.", { memory: true });
    for (const { requests, content } of children) carrying(requests, 1, [content]);
    const answers = READERS.map(({ answer }) => answer);
    return { ms: carrying(parent, 1, answers).at - nth(parent, 0).at, peakMiB };
  },
});
