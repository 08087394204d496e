import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { Folder } from "../support/folder.ts";
import { delegate, PACKAGE, type World } from "../support/world.ts";

/** A child runs these commands one after another. Returns what each printed. */
export async function shell(world: World, commands: string[], task = {}, options = {}) {
  const child = world.script(...commands.map((command) => bash(command)), say("Ran."));
  const pi = await world.pi([delegate({ task: child.task, mode: "sandbox", ...task })], options);
  const { run, text } = pi.results[0];
  expect(run?.status, text).toBe("completed");
  return { run, outputs: child.requests.slice(1).map(({ messages }) => messages.at(-1).text.trim()) };
}

/** The sandbox hides the whole temp folder, where the world is. A real home is not in it, and neither is this. */
export function visibleFolder(world: World) {
  const cache = join(PACKAGE, "node_modules", ".cache");
  mkdirSync(cache, { recursive: true });
  const folder = new Folder(mkdtempSync(join(cache, "t")), world.env);
  onTestFinished(() => rmSync(folder.root, { recursive: true, force: true }));
  return folder;
}

export const tryWrite = (path: string) => `(echo new > "${path}") 2>/dev/null && echo written || echo refused`;

/** A child that runs these commands. `outputs` gives what each printed. */
export function builder(world: World, ...commands: string[]) {
  const child = world.script(...commands.map((command) => bash(command)), say("Ran."));
  const outputs = () => child.requests.slice(1).map(({ messages }) => messages.at(-1).text.trim());
  return { ...child, outputs, spec: { task: child.task, mode: "sandbox" } };
}

export const refusalOf = (run) => run.warnings.find(({ code }) => code === "host-refused")?.text;
