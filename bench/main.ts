import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir, totalmem, type } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import pi from "../node_modules/@earendil-works/pi-coding-agent/package.json" with { type: "json" };
import { ScriptedModel } from "../src/testing/index.ts";
import { messageOf } from "../src/text/plain.ts";
import type { Sample, Scenario } from "./scenario.ts";
import { agents } from "./scenarios/agents.ts";
import { prompt } from "./scenarios/prompt.ts";
import { readers } from "./scenarios/readers.ts";
import { remote } from "./scenarios/remote.ts";
import { spawn } from "./scenarios/spawn.ts";
import { startup } from "./scenarios/startup.ts";
import { writer } from "./scenarios/writer.ts";
import { Stage } from "./stage.ts";
import { type Result, table } from "./table.ts";

const SCENARIOS = new Map(Object.entries({ startup, agents, prompt, spawn, readers, writer, remote }));
const ROUNDS = 15;

function readArguments(): { chosen: [string, Scenario][]; rounds: number | undefined } {
  const options = { rounds: { type: "string" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (values.rounds !== undefined && !/^[1-9]\d*$/.test(values.rounds))
    throw new Error(`--rounds must be a whole number from 1, not "${values.rounds}".`);
  const unknown = positionals.find((name) => !SCENARIOS.has(name));
  if (unknown !== undefined)
    throw new Error(`"${unknown}" is not a scenario. Use ${[...SCENARIOS.keys()].join(", ")}.`);
  const chosen = [...SCENARIOS].filter(([name]) => !positionals.length || positionals.includes(name));
  return { chosen, rounds: values.rounds ? Number(values.rounds) : undefined };
}

async function play(name: string, scenario: Scenario, rounds: number): Promise<Result> {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-bench-")));
  const model = await ScriptedModel.start();
  const prepared: unknown[] = [];
  try {
    const entries = scenario.contestants.map((contestant) => {
      const stage = new Stage(root, model, contestant);
      return { contestant, stage, samples: [] as Sample[] };
    });
    for (const { stage } of entries) prepared.push(await scenario.prepare?.(stage, root));
    // Round 0 is the warm-up.
    for (let round = 0; round <= (scenario.exact ? 1 : rounds); round++) {
      // The order rotates, so that nobody always goes first.
      const first = round % entries.length;
      for (const { contestant, stage, samples } of [...entries.slice(first), ...entries.slice(0, first)]) {
        const sample = await scenario.measure(stage, contestant).catch((error) => {
          throw new Error(`${contestant.name} failed in ${name}: ${messageOf(error)}`);
        });
        if (round > 0) samples.push(sample);
      }
    }
    return { scenario, samples: new Map(entries.map(({ contestant, samples }) => [contestant, samples])) };
  } finally {
    for (const end of prepared) if (typeof end === "function") await end();
    await model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  }
}

function machine(): string {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `Pi ${pi.version}, Node ${process.versions.node}, ${type()}, ${hardware}, load average ${loadavg()[0]?.toFixed(1)}.`;
}

try {
  const { chosen, rounds } = readArguments();
  const results: Result[] = [];
  for (const [name, scenario] of chosen) {
    console.error(scenario.skip ? `Skipped ${name}: ${scenario.skip}.` : `Measuring ${name}…`);
    if (!scenario.skip) results.push(await play(name, scenario, rounds ?? scenario.rounds ?? ROUNDS));
  }
  const fewer = rounds ? [] : chosen.flatMap(([name, { rounds }]) => (rounds ? `${rounds} for ${name}` : []));
  const legend = `Median (quartiles), and its ratio to the row's first figure. Rounds: ${[rounds ?? ROUNDS, ...fewer].join(", ")}.`;
  console.log([table(results), `${legend}\n${machine()}`].join("\n\n"));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
