// Scores how well a real model calls Belay's tools. docs/eval.md has the method.
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ScriptedModel } from "../../src/testing/index.ts";
import { inert, messageOf, oneLine } from "../../src/text/plain.ts";
import { BELAY } from "../contestants.ts";
import { Stage } from "../stage.ts";
import { play, type Score } from "./play.ts";
import { createProject } from "./project.ts";
import { relayTo } from "./relay.ts";
import { REQUESTS } from "./requests.ts";

const NAMES = Object.keys(REQUESTS);
const USAGE = `Usage: npm run eval -- --model MODEL [REQUEST...]
MODEL is as for Pi's --model, and "pi --list-models" shows yours.
Requests: ${NAMES.join(", ")}`;

function readArguments() {
  const { values, positionals } = parseArgs({ options: { model: { type: "string" } }, allowPositionals: true });
  if (!values.model) throw new Error("--model is missing.");
  for (const name of positionals) if (!NAMES.includes(name)) throw new Error(`"${name}" is not a request.`);
  const requests = Object.entries(REQUESTS).filter(([name]) => !positionals.length || positionals.includes(name));
  return { pattern: values.model, requests };
}

function describe({ verdict, reply: { text = "", calls = [] }, refusal = "" }: Score): string {
  const lines = calls.length ? calls.map(({ name, args }) => `${name} ${JSON.stringify(args)}`) : [text];
  return [verdict, ...[...lines, refusal].filter(Boolean).map((line) => inert(oneLine(line, 900)))].join("\n  ");
}

function summary(label: string, scores: Score[]): void {
  const count = (...verdicts: Score["verdict"][]): number =>
    scores.filter(({ verdict }) => verdicts.includes(verdict)).length;
  if (!scores.length) return;
  const unanswered = count("no reply") ? ` The provider gave no reply to ${count("no reply")}.` : "";
  console.log(
    `${label}: ${count("right", "wrong")} of ${scores.length} accepted, and ${count("right")} right.${unanswered}`,
  );
  if (unanswered) process.exitCode = 1;
}

async function evaluate(root: string, { pattern, requests }: ReturnType<typeof readArguments>): Promise<void> {
  mkdirSync(join(root, "empty"));
  const { name, relay } = await relayTo(pattern, join(root, "empty"));
  const stage = new Stage(root, await ScriptedModel.start(), { ...BELAY, files: {} });
  createProject(stage);
  console.log(`Model: ${name}`);
  const [tuned, heldOut]: [Score[], Score[]] = [[], []];
  for (const [id, request] of requests) {
    const score = await play(stage, relay, request);
    (request.isHeldOut ? heldOut : tuned).push(score);
    console.log(`${id}: ${describe(score)}`);
  }
  summary("Requests used for tuning", tuned);
  summary("Held-out requests", heldOut);
}

const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-eval-")));
process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
process.on("SIGINT", () => process.exit(130));
try {
  await evaluate(root, readArguments());
} catch (error) {
  console.error(`${messageOf(error)}\n${USAGE}`);
  process.exitCode = 2;
}
// The user's extensions have been loaded here, and may keep a timer or a socket open.
process.exit();
