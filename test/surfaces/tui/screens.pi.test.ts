// With SCREENS set to a folder, these tests also save each screen there as text.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject } from "vitest";
import { bash, call, say, silence } from "../../../src/testing/index.ts";
import { holdPoint } from "../../support/commands.ts";
import { held } from "../../support/held.ts";
import { sample } from "../../support/sample.ts";
import { type Terminal, test } from "../../support/terminal.ts";
import { twoProviders, UsageLimit } from "../../support/usage-limit.ts";
import { delegate, inBackground } from "../../support/world.ts";

const SIZES = [
  { columns: 80, rows: 24 },
  { columns: 140, rows: 40 },
];
const QUESTION =
  "The cart rounds each line, and the invoice rounds only the total, so they differ by a cent on long orders. Which of the two should I change?";
const write = (path: string, content = "new\n") => call("write", { path, content });
const numbered = (word: string) => Array.from({ length: 60 }, (_, n) => `${word} ${n + 1}\n`).join("");

function screensOf(pi: Terminal, { columns, rows }: (typeof SIZES)[number]) {
  return async (name: string, wanted: RegExp) => {
    const screen = await pi.shows(wanted);
    if (process.env.SCREENS) writeFileSync(join(process.env.SCREENS, `${name}-${columns}x${rows}.txt`), screen);
    return screen;
  };
}

function openView(pi: Terminal) {
  pi.type("/belay");
  pi.keys("Enter");
}

test.for(sample(SIZES))(
  "at $columns by $rows, what needs the user comes first, and pages take the full height",
  async (size, { world, model, repo, openPi }) => {
    world.agent.write("belay.json", JSON.stringify({ repairs: 0, crossCheck: false }));
    world.agent.write("models.json", twoProviders(model));
    for (let times = 0; times < 6; times++) model.on(/^Report from Belay/, say("Noted."));
    const clash = held(say("Greeted."));
    const edit = call("edit", { path: "README.md", edits: [{ oldText: "hello", newText: "hello, shop" }] });
    const writer = (name: string, more: object, ...steps: Parameters<typeof world.script>) => ({
      name,
      mode: "worktree",
      task: world.script(...steps).task,
      ...more,
    });
    const asker = world.script(call("belay_ask", { question: QUESTION }), silence());
    const tasks = [
      { name: "survey", mode: "scout", task: world.script(say("Seen.")).task },
      writer(
        "prices",
        { apply: false },
        write("a.txt", numbered("price")),
        write("b.txt", numbered("tax")),
        say("Done."),
      ),
      writer("coupons", { verify: "false" }, write("c.txt"), say("Done.")),
      writer("greeting", {}, edit, clash.step),
      { name: "rounding", mode: "scout", task: asker.task },
    ];
    const pi = openPi([world.script(inBackground(...tasks), say("Launched.")).task], size);
    const shows = screensOf(pi, size);
    await clash.asked;
    repo.write("README.md", "hello, world\n");
    clash.release();
    await pi.shows(/Launched\.|Noted\./);
    openView(pi);
    const list = await shows(
      "list",
      /Needs you\n. \? rounding.*\n. ≠ greeting.*\n. ! coupons.*\n. ◐ prices.*\nFinished\n. ✓ survey.*esc close/s,
    );
    expect(list).toMatch(/Belay \? 1 question {2}≠ 1 conflict {2}! 1 failed check {2}◐ 1 held.* \$0\.\d+ ─/);

    pi.keys("Home", "s");
    pi.type("The cart");
    await shows("answer", /The cart rounds each line.*change\?\nanswer › The cart/s);
    pi.keys("Enter");
    await expect.poll(() => JSON.stringify(asker.requests[1]?.messages.at(-1))).toContain("The cart");
    await pi.shows(/At work\n❯ ● rounding/);

    pi.keys("Home", "d");
    await shows(
      "conflict",
      /≠ README.md · conflict\n +In your files\n +│ hello, world\n +In this run\n +│ hello, shop/,
    );
    pi.keys("Enter");
    await shows("transcript", /▸ edit: README.md\n +-hello\n +\+hello, shop\n.*esc back/s);

    pi.keys("q");
    await expect.poll(() => pi.screen()).not.toContain("esc back");
    openView(pi);
    await pi.shows("esc close");
    pi.keys("j", "j", "d");
    const diff = await shows("diff", /▌ a.txt · \+60 -0 · new file.*a.txt \(1 of 2\).*esc back/s);
    expect(diff.match(/^\+price/gm)?.length).toBeGreaterThanOrEqual(size.rows - 10);
    pi.keys("Right");
    await pi.shows(/▌ b.txt.*b.txt \(2 of 2\)/s);

    pi.keys("f");
    await pi.shows("[ ] b.txt");
    pi.keys("j", "Space");
    await shows("files", /\[ \] a.txt\n❯ \[x\] b.txt/);
    pi.keys("d", "a");
    await pi.shows("Applied: b.txt. Still held: a.txt.");
    expect([repo.has("a.txt"), repo.has("b.txt")]).toEqual([false, true]);

    pi.keys("l");
    await pi.shows("step 1 of 3");
    pi.keys("j");
    expect(await shows("steps", /❯ 2 write: b.txt +1 file.*step 2 of 3.*\+tax 1/s)).not.toContain("+price");
    const retried = model.on(/Leave out the tax$/, say("Left out."));
    pi.keys("e");
    pi.type("Leave out the tax");
    pi.keys("Tab");
    pi.type("scripted/cheap");
    await shows("retry", /before step 2.*message › Leave out the tax\nmodel +› scripted\/cheap/s);
    pi.keys("Enter");
    await pi.shows(/A new run goes on from before step 2.*esc close/s);
    await expect.poll(() => retried[0]?.model).toBe("cheap");
    expect(JSON.stringify(retried[0].messages)).toContain("price 60");
    expect(JSON.stringify(retried[0].messages)).not.toContain("tax 60");
  },
);

test.runIf(inject("exhaustive")).for(SIZES)(
  "at $columns by $rows, a row says what is going on",
  async (size, { world, model, openPi }) => {
    world.agent.write("belay.json", JSON.stringify({ quotaWaitMs: 7_200_000, crossCheck: false }));
    model.on(/^Report from Belay/, say("Noted."));
    const hold = holdPoint(world.folder("hold"));
    const [second, last] = [held(say("Done.")), held(write("q.txt"))];
    const limit = new UsageLimit(Date.now);
    const writer = (name: string, verify: string, ...steps: Parameters<typeof world.script>) => ({
      name,
      verify,
      mode: "worktree",
      task: world.script(write(`${name}.txt`), ...steps).task,
    });
    const mending = model.on(/not accepted yet/, bash("sleep 60", { tokens: { input: 840_000, output: 0 } }));
    const tasks = [
      writer("cart", hold.command, say("Done.")),
      writer("checkout", hold.command, second.step),
      { ...writer("coupons", "false", say("Done.")), mode: "direct" },
      { name: "docs", mode: "scout", after: ["cart"], task: world.script(say("Done.")).task },
      writer("prices", "true", last.step, limit.or(say("Done."))),
    ];
    const pi = openPi([world.script(inBackground(...tasks), say("Launched.")).task], size);
    await Promise.all([hold.reached(), last.asked, second.asked]);
    await expect.poll(() => mending.length).toBe(1);
    second.release();
    await pi.shows("in the merge queue");
    limit.begin(3_600_000);
    last.release();
    await pi.shows(/Launched\.|Noted\./);
    openView(pi);
    await screensOf(pi, size)(
      "stages",
      /At work\n. ● cart +verifying .*\n. ● checkout +in the merge queue .*\n. ● coupons +repair 1 of 2 .* 42% ctx.*\n. ○ docs +after cart .*\n. ◌ prices +waiting for quota until \d\d:\d\d /,
    );
  },
);

test("a call that returns before its runs end shows their figures as they are now", async ({ world, openPi }) => {
  const later = held(write("b.txt"));
  const writer = world.script(write("a.txt"), later.step, silence());
  const asker = world.script(async () => {
    await later.asked;
    return call("belay_ask", { question: "Which?" });
  });
  const tasks = [
    { name: "writer", mode: "worktree", task: writer.task },
    { name: "asker", mode: "scout", task: asker.task },
  ];
  const pi = openPi([world.script(delegate(...tasks), say("I will ask.")).task], SIZES[1]);
  await pi.shows(/● writer +running .*1 file.*1 turn.*I will ask\./s);
  later.release();
  await screensOf(pi, SIZES[1])("early-return", /● writer +running [^\n]*2 files[^\n]*2 turns.*I will ask\./s);
});
