import type { Run } from "../contract/run.ts";
import { bash, call, say } from "../testing/index.ts";
import { changesOf, statusOf } from "../ui/report.ts";
import { Stage } from "./demo-stage.ts";
import { EXIT, print, printJson } from "./output.ts";

const FILES = {
  "README.md": "# Shop\n",
  "prices.csv": "tea,3\ncoffee,4\n",
};
const DEADLINE_MS = 2000;
const SLOW_COMMAND = "echo 'tea,3,EUR' > prices.csv; sleep 3; echo 'coffee,4,EUR' >> prices.csv";

interface Narrator {
  step(title: string): void;
  show(text: string | undefined): void;
  run(run: Run): void;
  /** Says a thing only if it is so. */
  observe(isSo: boolean, claim: string): void;
}

function narrator(say: (text: string) => void): Narrator {
  let steps = 0;
  const show = (text = ""): void => say(text.trimEnd().replace(/^/gm, "   "));
  return {
    show,
    step: (title) => say(`\n${++steps}. ${title}`),
    run: (run) =>
      show(
        [`${run.id}  ${run.name.padEnd(8)} ${statusOf(run).padEnd(17)}`, changesOf(run, 5) ?? `"${run.answer}"`].join(
          " ",
        ),
      ),
    observe(isSo, claim) {
      if (!isSo) throw new Error(`The demo expected this, and did not see it: ${claim}`);
      show(`✓ ${claim}`);
    },
  };
}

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

export async function demo(packageRoot: string, json: boolean): Promise<number> {
  const say = json ? (text: string): void => void process.stderr.write(`${text}\n`) : print;
  say("Belay demo. The model is scripted: no API key is used and no model is asked.");
  say("Pi, git, the commands and the files are real, in a throwaway repository.");
  const stage = await Stage.build(packageRoot, FILES);
  try {
    await pauseResumeUndo(stage, narrator(say));
    if (json) printJson(await stage.belay<Run[]>("ls"));
    say('\nWith a provider set up in Pi, belay run "…" does the same for real.');
    return EXIT.done;
  } finally {
    await stage.remove();
  }
}
