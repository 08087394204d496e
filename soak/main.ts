import { parseArgs } from "node:util";
import { hasTemporal } from "../test/support/temporal-server.ts";
import { rerunWithOwnMounts } from "./disk.ts";
import { planRound } from "./plan.ts";
import { SharedServer } from "./remote.ts";
import { playRound } from "./round.ts";
import { DISK_NOTE, failureText, type Outcome, summaryText } from "./summary.ts";

const USAGE = `Usage: npm run soak -- [options]
  --rounds N   rounds to play (100)
  --seed N     the first round's seed; each round takes the next (1)
  --lanes N    rounds at once (3)
  --minutes N  begin no round after this time (no limit)
  --repeat N   times to play each round, for a failure that depends on timing (1)`;

function refuse(why: string): never {
  console.error(`${why}\n${USAGE}`);
  process.exit(2);
}

function readOptions(): Record<"rounds" | "seed" | "lanes" | "minutes" | "repeat", number> {
  const option = (value: number) => ({ type: "string", default: `${value}` }) as const;
  const options = {
    rounds: option(100),
    seed: option(1),
    lanes: option(3),
    minutes: option(Number.MAX_SAFE_INTEGER),
    repeat: option(1),
  };
  try {
    const { values } = parseArgs({ options });
    const count = (name: keyof typeof options): number =>
      /^[1-9]\d*$/.test(values[name]) ? Number(values[name]) : refuse(`--${name} takes a whole number above 0.`);
    return {
      rounds: count("rounds"),
      seed: count("seed"),
      lanes: count("lanes"),
      minutes: count("minutes"),
      repeat: count("repeat"),
    };
  } catch (error) {
    return refuse((error as Error).message);
  }
}

const { rounds, seed, lanes, minutes, repeat } = readOptions();
if (process.platform !== "linux") refuse("The soak reads /proc, so it needs Linux.");
const exitCode = rerunWithOwnMounts();
if (exitCode !== undefined) process.exit(exitCode);

console.log(`From seed ${seed}, ${lanes} rounds at once. ${DISK_NOTE}`);
if (!hasTemporal) console.log('There are no remote rounds, because "temporal" is not on the PATH.');
const server = new SharedServer();
const seeds = Array.from({ length: rounds * repeat }, (_, index) => seed + (index % rounds)).values();
const outcomes: Outcome[] = [];

async function lane(): Promise<void> {
  for (const next of seeds) {
    const outcome = await playRound(planRound(next, hasTemporal), server);
    if (outcome.complaints.length) console.log(failureText(next, outcome));
    if (outcomes.push(outcome) % 25 === 0) console.log(`${outcomes.length} rounds played.`);
    if (performance.now() > minutes * 60_000) return;
  }
}

await Promise.all(Array.from({ length: lanes }, lane));
await server.close();
console.log(summaryText(outcomes));
process.exitCode = outcomes.some(({ complaints }) => complaints.length) ? 1 : 0;
