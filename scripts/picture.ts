// Makes docs/live-view.svg from a real Pi in tmux. Only the model is scripted.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { bash, call, ScriptedModel, say } from "../src/testing/index.ts";
import { svgOf } from "./picture.svg.ts";

const PACKAGE = resolve(import.meta.dirname, "..");
const root = mkdtempSync(join(tmpdir(), "belay-picture-"));
const cwd = join(root, "shop");
const model = await ScriptedModel.start();
const env = {
  PATH: process.env.PATH,
  HOME: root,
  LANG: "C.UTF-8",
  COLORTERM: "truecolor",
  ...model.install(join(root, "agent"), { theme: "dark" }),
};
const run = (program: string, ...args: string[]): string => execFileSync(program, args, { cwd, env, encoding: "utf8" });
const tmux = (...args: string[]): string => run("tmux", "-u", "-S", join(root, "tmux"), "-f", "/dev/null", ...args);

async function shows(wanted: RegExp): Promise<string> {
  for (const until = Date.now() + 30_000; ; await sleep(100)) {
    const screen = tmux("capture-pane", "-p");
    if (wanted.test(screen)) return screen;
    if (Date.now() > until) throw new Error(`The screen never showed ${wanted}:\n${screen}`);
  }
}

mkdirSync(cwd);
writeFileSync(
  join(cwd, "cart.js"),
  "export function total(items) {\n  return items.reduce((sum, item) => sum + item.price);\n}\n",
);
run("git", "init", "--quiet");
run("git", "add", ".");
run("git", "-c", "user.name=Demo", "-c", "user.email=demo@localhost", "commit", "--quiet", "-m", "Start");
mkdirSync(join(root, "agent", "workflows"));
writeFileSync(
  join(root, "agent", "workflows", "harden.js"),
  `export default async ({ agent, phase, parallel }) => {
    const each = (verb, names, more) => parallel(names.map((name) => () => agent(verb + " " + name, { name, ...more })));
    phase("Survey");
    await each("Survey", ["cart", "checkout"], { tools: ["read"] });
    phase("Fix");
    const fix = { mode: "worktree", verify: "sleep 60" };
    await Promise.all([each("Fix", ["empty cart", "discounts"], fix), each("Test", ["tests"])]);
  };`,
);
// The scripted model takes two million tokens, and a token costs a millionth of a dollar.
const slow = (delayMs: number) => ({ delayMs, tokens: { input: 200 * delayMs, output: 200 } });
const read = call("read", { path: "cart.js" }, slow(500));
const write = (path: string, delayMs: number) => call("write", { path, content: "export {};\n" }, slow(delayMs));
const edits = [{ oldText: "item.price)", newText: "item.price, 0)" }];
const question = "Should the cart round each line, as the invoice does, or only the total?";
model.on("Survey", read, say("An empty cart throws.", slow(600)));
model.on("Fix empty", read, call("edit", { path: "cart.js", edits }, slow(700)), say("It starts at 0.", slow(400)));
model.on("Fix discounts", read, write("discounts.js", 1500), say("Done.", slow(1200)));
model.on("Test", bash("sleep 60 && npm test", slow(900)));
model.on("Round", read, call("belay_ask", { question }, slow(1100)));
model.on("Draft", write("tax.js", 800), write("rates.js", 900), say("Drafted.", slow(300)));
model.on(/^Report from Belay/, say("Noted."));
const tasks = [
  { name: "rounding", task: "Round the prices.", mode: "scout" },
  { name: "tax rules", task: "Draft the tax rules.", mode: "worktree", apply: false },
];
model.on(
  "Harden",
  call("belay_workflow", { name: "harden", background: true }),
  call("belay_delegate", { tasks, background: true }),
  say("Started."),
);

const pi = join(PACKAGE, "node_modules", ".bin", "pi");
tmux("new-session", "-d", "-x", "120", "-y", "36", process.execPath, pi, "-e", PACKAGE, "Harden the cart.");
const pid = tmux("display-message", "-p", "#{pane_pid}").trim();
try {
  await shows(/Started\./);
  tmux("send-keys", "/belay", "Enter");
  await shows(/◐ tax rules.*verifying.*in the merge queue.*bash: sleep/s);
  tmux("send-keys", "Home");
  const plain = (await shows(/❯ \? rounding/)).split("\n");
  // Only the view: Pi's footer names the folder.
  const from = plain.findLastIndex((line) => line.startsWith("─ Belay"));
  const to = plain.findLastIndex((line) => line.includes("esc close"));
  writeFileSync(join(PACKAGE, "docs", "live-view.svg"), svgOf(tmux("capture-pane", "-p", "-e"), from, to, 120));
} finally {
  tmux("kill-server");
  await model.close();
  // Pi pauses its children, and writes to the folder until it has.
  for (let tries = 0; tries < 100 && /^[^Z]/.test(run("sh", "-c", `ps -o stat= -p ${pid} || true`).trim()); tries++)
    await sleep(100);
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
}
