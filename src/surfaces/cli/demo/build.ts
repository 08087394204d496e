// The part of the demo in which a builder's broken change is refused and repaired, and a reviewer reads the diff.
import type { AgentListing } from "../../../contract/setup.ts";
import { GIT_TOOL } from "../../../rules/rights/capability.ts";
import { bash, call, type ModelRequest, type Reply, say } from "../../../testing/index.ts";
import type { Narrator } from "./narrator.ts";
import type { Stage } from "./stage.ts";

const VERIFY = "sh test.sh";
export const TOTAL_FILES = {
  "total.sh": "awk -F, '{ sum += $2 } END { print sum }' prices.csv\n",
  "test.sh": 'total=$(sh total.sh)\necho "The total is $total, and should be 7."\n[ "$total" = 7 ]\n',
};
const NEW_PRICES = "tea;3\ncoffee;4\n";

const lastText = ({ messages }: ModelRequest): string => messages.at(-1)?.text ?? "";

async function build(stage: Stage, tell: Narrator, hasSandbox: boolean): Promise<void> {
  const oldPrices = stage.read("prices.csv");
  let refusal = "";
  let pricesThen: string | undefined;
  const repair = (request: ModelRequest): Reply => {
    [refusal, pricesThen] = [lastText(request), stage.read("prices.csv")];
    return call("edit", { path: "total.sh", edits: [{ oldText: "-F,", newText: "-F';'" }] });
  };
  stage.model.on("Use semicolons", call("write", { path: "prices.csv", content: NEW_PRICES }), say("Changed."));
  stage.model.on("[Belay] Your work is not", repair, ...(hasSandbox ? [bash(VERIFY)] : []), say("Repaired."));

  tell.step("A builder changes the format of prices.csv, and forgets the script that reads it. Its verify:");
  tell.show(`$ ${VERIFY}`);
  if (!hasSandbox) tell.show('This machine has no sandbox, so a "worker", which has no shell, stands in for it.');
  const [run] = await stage.delegate("Change the separator.", [
    { name: "format", agent: hasSandbox ? "builder" : "worker", task: "Use semicolons in prices.csv.", verify: VERIFY },
  ]);
  tell.show(refusal);
  tell.observe(
    refusal.includes("The total is 0") && pricesThen === oldPrices,
    "The broken change was refused and sent back. Your files did not get it.",
  );
  if (run) tell.run(run);
  tell.observe(
    run?.evidence.some(({ check, ok }) => check === "verify" && ok) === true && stage.read("prices.csv") === NEW_PRICES,
    "It repaired the script, the verify passed, and both files landed.",
  );
}

async function review(stage: Stage, tell: Narrator, hasSandbox: boolean): Promise<void> {
  const args = ["diff", "--unified=0", "--", "prices.csv", "total.sh"];
  const requests = stage.model.on(
    "Review the uncommitted",
    call(GIT_TOOL, { args }),
    ...(hasSandbox ? [bash(`${VERIFY} > test.log; cat test.log`)] : []),
    say("The script follows the new format."),
  );

  tell.step("A reviewer is asked about the uncommitted work. It reads the diff for itself:");
  const [run] = await stage.delegate("Have it reviewed.", [
    { name: "review", agent: "reviewer", task: "Review the uncommitted change to the prices." },
  ]);
  const [, diff = "", tested = ""] = requests.map(lastText);
  tell.show([`$ git ${args.join(" ")}`, ...diff.split("\n").filter((line) => /^[-+]/.test(line))].join("\n"));
  tell.observe(diff.includes("-tea,3") && diff.includes("+tea;3"), "It saw the old lines and the new.");
  if (hasSandbox) {
    tell.show(`$ ${VERIFY} > test.log; cat test.log\n${tested}`);
    tell.observe(
      tested.includes("The total is 7") && stage.read("test.log") === undefined,
      "It ran the test in a copy that was thrown away: you have no test.log.",
    );
  } else {
    tell.show("This machine has no sandbox, so the reviewer is a scout, and does not run the test.");
  }
  if (run) tell.run(run);
}

export async function buildAndReview(stage: Stage, tell: Narrator): Promise<void> {
  const { agents } = await stage.belay<AgentListing>("agents", "builder");
  const hasSandbox = !agents[0]?.refusal;
  await build(stage, tell, hasSandbox);
  await review(stage, tell, hasSandbox);
}
