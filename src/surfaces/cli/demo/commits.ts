// The part of the demo in which three writers, one after the others, end as three commits on a branch.
import type { Committed } from "../../../contract/manage.ts";
import { call, say } from "../../../testing/index.ts";
import type { Narrator } from "./narrator.ts";
import type { Stage } from "./stage.ts";

const MENU = "menu.txt";
export const MENU_FILES = { [MENU]: "tea\ncoffee\n" };

export async function commitThree(stage: Stage, tell: Narrator): Promise<void> {
  const edit = call("edit", { path: MENU, edits: [{ oldText: "coffee", newText: "espresso" }] });
  stage.model.on("Serve espresso", edit, say("The menu has espresso."));
  stage.model.on("List the cakes", call("write", { path: "cakes.txt", content: "scone\n" }), say("There is one cake."));
  stage.model.on(
    /Advertise the cakes/,
    call("read", { path: "cakes.txt" }),
    ({ messages }) => call("write", { path: "sign.txt", content: `New: ${messages.at(-1)?.text.trim()}\n` }),
    say("The sign names the cake."),
  );

  tell.step(`You add "cocoa" to ${MENU} and do not commit. Three writers start, the third after the other two.`);
  stage.write(MENU, "tea\ncoffee\ncocoa\n");
  const writer = { mode: "worktree", timeoutMs: 60_000 };
  const runs = await stage.delegate("Renew the menu.", [
    { ...writer, name: "drinks", task: "Serve espresso in place of coffee." },
    { ...writer, name: "cakes", task: "List the cakes." },
    { ...writer, name: "sign", task: "Advertise the cakes.", after: ["drinks", "cakes"] },
  ]);
  for (const run of runs) tell.run(run);
  tell.observe(stage.read("sign.txt") === "New: scone\n", "The third started from the work of the other two.");

  const command = ["commit", "drinks", "cakes", "sign", "--branch", "menu"];
  tell.step(`One command turns their work into commits: belay ${command.join(" ")}`);
  const status = await stage.git("status", "--short", "--branch");
  const { commits } = await stage.belay<Committed>(...command);
  tell.show((await stage.git("log", "--reverse", "--oneline", "--name-only", "HEAD..menu")).trim());
  tell.observe(
    commits.length === 3 && (await stage.git("show", `menu:${MENU}`)) === "tea\nespresso\n",
    'The branch has three commits. They lack your "cocoa", though the line beside it changed.',
  );
  tell.observe(
    (await stage.git("status", "--short", "--branch")) === status && stage.read(MENU) === "tea\nespresso\ncocoa\n",
    "Your own branch and your files are as they were.",
  );
}
