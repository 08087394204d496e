import type { Run } from "../../../contract/run.ts";
import { bash, call, type Reply, say } from "../../../testing/index.ts";
import { EXIT, print, printJson } from "../output.ts";
import { buildAndReview, TOTAL_FILES } from "./build.ts";
import { commitThree, MENU_FILES } from "./commits.ts";
import { type Narrator, narrator } from "./narrator.ts";
import { buildStage, type Stage } from "./stage.ts";

const HOURS = "Mon 9-17\nTue 9-17\nWed 9-17\nThu 9-17\nFri 9-17\n";
const FILES = {
  ...TOTAL_FILES,
  ...MENU_FILES,
  "hours.txt": HOURS,
  "README.md": "# Shop\n",
  "prices.csv": "tea,3\ncoffee,4\n",
};
const DEADLINE_MS = 2000;
const SLOW_COMMAND = "echo 'tea,3,EUR' > prices.csv; sleep 3; echo 'coffee,4,EUR' >> prices.csv";

async function pauseResumeUndo(stage: Stage, tell: Narrator): Promise<void> {
  stage.model.on("What does", call("read", { path: "prices.csv" }), ({ messages }) =>
    say(`It lists ${messages.at(-1)?.text.trim().split("\n").length} prices.`),
  );
  stage.model.on(
    "Add a currency",
    bash(SLOW_COMMAND),
    call("write", { path: "CHANGES.md", content: "Prices have a currency.\n" }),
    say("Both prices have a currency."),
  );

  tell.step(
    `Pi delegates to a scout, and to a writer that has ${DEADLINE_MS / 1000} seconds. The writer starts a longer command:`,
  );
  tell.show(`$ ${SLOW_COMMAND}`);
  const runs = await stage.delegate("Look at the prices, and add a currency.", [
    { name: "look", agent: "scout", task: "What does prices.csv hold?" },
    { name: "migrate", task: "Add a currency to every price.", timeoutMs: DEADLINE_MS },
  ]);
  for (const run of runs) tell.run(run);
  tell.observe(runs[1]?.reason === "timeout", "The deadline fell in the middle of the command, and paused the writer.");
  tell.observe(
    stage.read("prices.csv") === "tea,3,EUR\ncoffee,4,EUR\n",
    "The command was let finish: prices.csv is whole.",
  );

  tell.step("Pi has exited. Another process goes on from there: belay resume migrate");
  const resumed = await stage.belay("resume", "migrate", "--timeout", "1m");
  tell.run(resumed);
  tell.observe(
    resumed.status === "completed" && stage.read("CHANGES.md") !== undefined,
    "It completed, from the step after the command.",
  );

  tell.step("You add a line to README.md, then change your mind about the writer: belay undo migrate");
  stage.write("README.md", "# Shop\nOpen on Sundays.\n");
  tell.run(await stage.belay("undo", "migrate"));
  tell.observe(
    (await stage.git("status", "--short")) === " M README.md\n",
    "Its shell edit and its new file are gone, and your edit is still there.",
  );
}

async function landTogether(stage: Stage, tell: Narrator): Promise<void> {
  const path = "hours.txt";
  const [monday, wednesday, friday] = ["Mon 7-17", "Wed closed", "Fri 9-21"];
  const dayOf = (line: string): string => `${line.slice(0, 3)} 9-17`;
  const hoursWith = (...lines: string[]): string => lines.reduce((all, line) => all.replace(dayOf(line), line), HOURS);
  const edit = (line: string): Reply => call("edit", { path, edits: [{ oldText: dayOf(line), newText: line }] });
  const verify = `grep -q '${monday}' ${path}`;
  // Neither answers until both have edited, so that the checkout can be seen before any landing.
  const bothEdited = Promise.withResolvers<string | undefined>();
  let edits = 0;
  const answer = async (): Promise<Reply> => {
    if (++edits === 2) bothEdited.resolve(stage.read(path));
    await bothEdited.promise;
    return say("The hours are changed.");
  };
  stage.model.on("Open early", edit(monday), answer);
  stage.model.on("Close late", edit(friday), answer);

  tell.step(
    `You put "${wednesday}" in ${path} and do not commit. Two writers edit that file, each in a workspace. One has a verify:`,
  );
  tell.show(`$ ${verify}`);
  stage.write(path, hoursWith(wednesday));
  const writer = { mode: "worktree", timeoutMs: 60_000 };
  const runs = await stage.delegate("Change the opening hours.", [
    { ...writer, name: "early", task: "Open early on Monday.", verify },
    { ...writer, name: "late", task: "Close late on Friday." },
  ]);
  for (const run of runs) tell.run(run);
  tell.observe(
    edits >= 2 && (await bothEdited.promise) === hoursWith(wednesday),
    "When both had made their edits, your file was still as you left it.",
  );
  tell.observe(runs[0]?.evidence.some(({ check, ok }) => check === "verify" && ok) === true, "The verify passed.");
  tell.show(stage.read(path));
  tell.observe(stage.read(path) === hoursWith(monday, wednesday, friday), "Both landed, and your edit is still there.");

  tell.step("You take one of them back: belay undo early");
  tell.run(await stage.belay("undo", "early"));
  tell.observe(
    stage.read(path) === hoursWith(wednesday, friday),
    "Monday is as it was. Friday and your Wednesday stay.",
  );
}

export async function demo(packageRoot: string, json: boolean): Promise<number> {
  const say = json ? (text: string): void => void process.stderr.write(`${text}\n`) : print;
  say("Belay demo. The model is scripted: no API key is used and no model is asked.");
  say("Pi, git, the commands and the files are real, in a throwaway repository.");
  const stage = await buildStage(packageRoot, FILES);
  try {
    const tell = narrator(say);
    await pauseResumeUndo(stage, tell);
    await landTogether(stage, tell);
    await buildAndReview(stage, tell);
    await commitThree(stage, tell);
    if (json) printJson(await stage.belay<Run[]>("ls"));
    say('\nWith a provider set up in Pi, belay run "…" does the same for real.');
    return EXIT.done;
  } finally {
    await stage.remove();
  }
}
