// Plays each fault against Belay and its peers. docs/comparison.md has the method.
import { parseArgs } from "node:util";
import { messageOf } from "../../src/text/plain.ts";
import { playCell } from "./cell.ts";
import { crash, limit, print, quota } from "./interruptions.ts";
import { BELAY, PRODUCTS } from "./products.ts";
import { bigAnswer, emptyAnswer, gutted, http400, python } from "./reports.ts";
import { claudeAgent, misspelt, outside, readOnlyParent } from "./rights.ts";
import { ignored, lostUpdate, lostUpdateIsolated, signing, uncommitted, undo } from "./work.ts";

const TRIALS = Object.entries({
  limit,
  crash,
  quota,
  print,
  uncommitted,
  "lost-update": lostUpdate,
  "lost-update-isolated": lostUpdateIsolated,
  ignored,
  signing,
  undo,
  "http-400": http400,
  "empty-answer": emptyAnswer,
  "big-answer": bigAnswer,
  python,
  gutted,
  outside,
  misspelt,
  "claude-agent": claudeAgent,
  "read-only-parent": readOnlyParent,
});
const NAMES = TRIALS.map(([name]) => name);
const IDS = PRODUCTS.map(({ id }) => id);

const USAGE = `Usage: npm run trials -- [TRIAL...] [--only PRODUCT,...] [--verbose]
Trials: ${NAMES.join(", ")}
Products: ${IDS.join(", ")}`;

function readArguments() {
  const options = { only: { type: "string" }, verbose: { type: "boolean" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const only = values.only?.split(",") ?? IDS;
  for (const name of positionals) if (!NAMES.includes(name)) throw new Error(`"${name}" is not a trial.`);
  for (const id of only) if (!IDS.includes(id)) throw new Error(`"${id}" is not a product.`);
  return {
    trials: TRIALS.filter(([name]) => !positionals.length || positionals.includes(name)),
    products: PRODUCTS.filter(({ id }) => only.includes(id)),
    isVerbose: values.verbose,
  };
}

const printRow = (cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);

async function playAll({ trials, products, isVerbose }: ReturnType<typeof readArguments>): Promise<void> {
  // An install blocks this process, and so would upset a trial that has begun.
  for (const product of products) product.extension?.();
  const header = ["Trial", ...products.map(({ name }) => name)];
  const rows = [header, header.map(() => "---")];
  for (const [name, trial] of trials) {
    console.error(`[${Math.round(process.uptime())} s] Playing ${name}…`);
    const cells = products.map(async (product) => {
      const { verdict, text, log } = await playCell(name, trial, product);
      const isWrong = verdict === "Error" || (product === BELAY && verdict !== "Passed");
      if (isWrong) process.exitCode = 1;
      if (isWrong || isVerbose) console.error(`\n${product.name} in ${name}: ${text}\n${log}\n`);
      return text;
    });
    rows.push([trial.label, ...(await Promise.all(cells))]);
  }
  rows.forEach(printRow);
}

try {
  await playAll(readArguments());
} catch (error) {
  console.error(`${messageOf(error)}\n${USAGE}`);
  process.exitCode = 2;
}
