import { dirname } from "node:path";
import { bash } from "../../src/testing/index.ts";
import { runChild } from "../child.ts";
import { BELAY, COPY, OTHER } from "../contestants.ts";
import { generate, pathOf, timeStatus } from "../repository.ts";
import { carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import { median } from "../statistics.ts";

const CALLS = 6;
const IGNORED = Array.from({ length: 300 }, (_, index) => `${dirname(pathOf(index * 50))}/out/built.js`);

/** What a view adds to a command that does nothing. */
export const sandbox = scenario({
  contestants: [BELAY, COPY, OTHER],
  rounds: 5,
  metrics: {
    status: { label: "`git status` on 20,000 files with 300 ignored folders, ms" },
    first: {
      label: "A child's first sandboxed `true` there, in `git status` runs",
      decimals: 2,
      target: { overOtherBuild: 2 },
    },
    later: { label: "Its later ones", decimals: 2, target: { overOtherBuild: 2 } },
  },
  async prepare(stage) {
    stage.write(".gitignore", "out/\n");
    for (const path of IGNORED) stage.write(path, "// Built.\n");
    await generate(stage, 20_000);
  },
  async measure(stage, player) {
    const status = timeStatus(stage);
    const calls = Array.from({ length: CALLS }, () => bash("true"));
    const { requests } = await runChild(stage, "sandbox", [...calls, bash(`cat ${IGNORED.at(-1)}`)]);
    // An older build may show a child no ignored folder.
    if (player !== OTHER) carrying(requests, CALLS + 1, ["// Built."]);
    const [first, ...later] = calls.map(
      (_, index) => (carrying(requests, index + 1, ["(no output)"]).at - nth(requests, index).at) / status,
    );
    return { status, first, later: median(later) };
  },
});
