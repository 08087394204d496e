import { availableParallelism, cpus, loadavg, totalmem, type } from "node:os";
import { parseArgs } from "node:util";
import pi from "../node_modules/@earendil-works/pi-coding-agent/package.json" with { type: "json" };
import { messageOf } from "../src/text/plain.ts";
import { compareWith, EVERYONE, OTHER } from "./contestants.ts";
import { play, type Result } from "./play.ts";
import type { Scenario } from "./scenario.ts";
import { agents } from "./scenarios/agents.ts";
import { buildCargo, buildGo, buildVitest } from "./scenarios/build.ts";
import { inspect } from "./scenarios/inspect.ts";
import { prefix } from "./scenarios/prefix.ts";
import { prompt } from "./scenarios/prompt.ts";
import { queue } from "./scenarios/queue.ts";
import { readers } from "./scenarios/readers.ts";
import { remote } from "./scenarios/remote.ts";
import { retry } from "./scenarios/retry.ts";
import { sandbox } from "./scenarios/sandbox.ts";
import { scaleFiles } from "./scenarios/scale-files.ts";
import { scaleLs } from "./scenarios/scale-ls.ts";
import { scaleRuns } from "./scenarios/scale-runs.ts";
import { shell } from "./scenarios/shell.ts";
import { spawn } from "./scenarios/spawn.ts";
import { startup } from "./scenarios/startup.ts";
import { writer } from "./scenarios/writer.ts";
import { table } from "./table.ts";

const SCENARIOS = Object.entries({
  startup,
  agents,
  prompt,
  prefix,
  spawn,
  readers,
  writer,
  retry,
  shell,
  queue,
  sandbox,
  inspect,
  "build-cargo": buildCargo,
  "build-go": buildGo,
  "build-vitest": buildVitest,
  "scale-runs": scaleRuns,
  "scale-files": scaleFiles,
  "scale-ls": scaleLs,
  remote,
});

const USAGE = `Usage: npm run bench -- [SCENARIO...] [--only CONTESTANT,...] [--rounds N] [--against FOLDER]
Scenarios: ${SCENARIOS.map(([name]) => name).join(", ")}
Contestants: ${EVERYONE.map(({ id }) => id).join(", ")}`;

/** A scenario answers to its name, and to the part of it before a hyphen. */
const namesOf = (name: string): string[] => [name.replace(/-.*/, ""), name];

function checkKnown(kind: string, given: readonly string[], known: readonly string[]): void {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`"${unknown}" is not a ${kind}. Use ${[...new Set(known)].join(", ")}.`);
}

/** The chosen scenarios, with the chosen contestants and rounds. */
function readArguments(): [string, Scenario][] {
  const options = { rounds: { type: "string" }, only: { type: "string" }, against: { type: "string" } } as const;
  if (process.argv.slice(2).some((word) => /^-(?!-(rounds|only|against)(=|$))/.test(word))) throw new Error(USAGE);
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (values.rounds !== undefined && !/^[1-9]\d*$/.test(values.rounds))
    throw new Error(`--rounds must be a whole number from 1, not "${values.rounds}".`);
  const ids = EVERYONE.map(({ id }) => id);
  if (values.against !== undefined) compareWith(values.against);
  const only = values.only?.split(",") ?? ids.filter((id) => id !== OTHER.id || OTHER.extension);
  if (only.includes(OTHER.id) !== Boolean(OTHER.extension))
    throw new Error(`--against names the folder of the contestant "${OTHER.id}". Give both, or neither.`);
  const names = SCENARIOS.flatMap(([name]) => namesOf(name));
  checkKnown("contestant", only, ids);
  checkKnown("scenario", positionals, names);
  const isChosen = (name: string): boolean =>
    !positionals.length || namesOf(name).some((word) => positionals.includes(word));
  return SCENARIOS.filter(([name]) => isChosen(name)).map(([name, scenario]) => {
    const contestants = scenario.contestants.filter(({ id }) => only.includes(id));
    const skip = contestants.length ? scenario.skip : "none of the chosen contestants takes part";
    return [name, { ...scenario, contestants, skip, rounds: Number(values.rounds ?? scenario.rounds) }];
  });
}

function roundsOf({ name, scenario: { rounds }, samples }: Result): string {
  const fewer = [...samples].flatMap(([{ name }, { length }]) => (length < rounds ? `${length} for ${name}` : []));
  return `${name} ${rounds}${fewer.length ? ` (${fewer.join(", ")})` : ""}`;
}

function machine(): string {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `Pi ${pi.version}, Node ${process.versions.node}, ${type()}, ${hardware}, load average ${loadavg()[0]?.toFixed(1)}.`;
}

const results: Result[] = [];
try {
  for (const [name, scenario] of readArguments()) {
    const clock = `[${Math.round(process.uptime())} s]`;
    console.error(scenario.skip ? `${clock} Skipped ${name}: ${scenario.skip}.` : `${clock} Measuring ${name}…`);
    if (!scenario.skip) results.push(await play(name, scenario));
  }
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
// What was measured before a failure still holds.
if (results.length)
  console.log(`${table(results)}\n\nMedian (quartiles). Rounds: ${results.map(roundsOf).join(", ")}.\n${machine()}`);
