import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stateFolder } from "../../src/store/layout.ts";
import { call, say } from "../../src/testing/index.ts";
import { BELAY } from "../contestants.ts";
import { carrying } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const [FEW, MANY] = [1000, 10_000];
const REAL = 10;

/** Makes some real runs, and copies their folders under new ids until there are `count`. */
async function storeRuns(stage: Stage, count: number): Promise<void> {
  stage.commit({ "file.txt": "Content." });
  stage.model.on("Read", call("read", { path: "file.txt" }), say("Found."));
  const parent = stage.model.on("Delegate", BELAY.startReaders(Array(REAL).fill("Read the file.")), say("Done."));
  await stage.pi("Delegate to readers.");
  carrying(parent, 1, ["Found."]);
  const runs = join(stateFolder(stage.agentDir), "runs");
  for (const id of readdirSync(runs)) {
    const files = readdirSync(join(runs, id)).map((name) => ({
      name,
      text: readFileSync(join(runs, id, name), "utf8"),
    }));
    for (let copy = 1; copy < count / REAL; copy++) {
      const newId = `${id.slice(0, -4)}${String(copy).padStart(4, "0")}`;
      mkdirSync(join(runs, newId));
      for (const { name, text } of files) writeFileSync(join(runs, newId, name), text.replaceAll(id, newId));
    }
  }
}

function timeList(stage: Stage, count: number): number {
  const start = performance.now();
  const output = stage.belay("ls", "--limit", "0");
  const ms = performance.now() - start;
  const listed = output.split("\n").filter((line) => line.includes("scout")).length;
  if (listed !== count) throw new Error(`It listed ${listed} runs of ${count}.`);
  return ms;
}

export const scaleLs = scenario({
  contestants: [BELAY],
  rounds: 5,
  metrics: {
    few: { label: "`belay ls` with 1,000 stored runs, ms" },
    many: { label: "With 10,000, ms" },
    ratio: { label: "10,000 against 1,000, times", decimals: 1, target: { atMost: 12 } },
  },
  async prepare(stage) {
    const large = stage.another();
    await storeRuns(stage, FEW);
    await storeRuns(large, MANY);
    return large;
  },
  async measure(stage, _belay, large) {
    const [few, many] = [timeList(stage, FEW), timeList(large, MANY)];
    return { few, many, ratio: many / few };
  },
});
