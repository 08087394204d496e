import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import { call, type Step, say } from "../../src/testing/index.ts";
import type { World } from "./world.ts";

export const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/** `LINES`, with some of them replaced. */
export const linesWith = (changed: Record<number, string>) => LINES.replace(/\d/g, (line) => changed[line] ?? line);

export const read = (path: string) => call("read", { path });
export const edit = (path: string, oldText: string, newText: string) =>
  call("edit", { path, edits: [{ oldText, newText }] });

/** What the user does in a shell, in the checkout. */
export function sh(world: World, command: string) {
  world.repo.git("config", "--global", "user.name", "Test");
  world.repo.git("config", "--global", "user.email", "test@localhost");
  return execFileSync("bash", ["-ec", command], { cwd: world.repo.root, env: world.env, stdio: "pipe" }).toString();
}

/** Resumes a run with a child that takes these steps. Returns the run, and what each call answered. */
export async function resumeWith(world: World, id: string, ...steps: Step[]) {
  // After a pause, the message comes behind Belay's own words.
  const message = `Resume ${randomUUID()}`;
  const requests = world.model.on(new RegExp(message), ...steps, say("More."));
  const { json } = await world.belay("resume", id, message, "--json");
  return { run: json, answers: requests.slice(1).map(({ messages }) => messages.at(-1).text) };
}

export const warningOf = (run, code: string) => run.warnings.find((warning) => warning.code === code)?.text;

export const shown = async (world: World, id: string) => (await world.belay("show", id, "--json")).json;

export async function succeeds(world: World, ...args: string[]) {
  const { code, stdout, stderr } = await world.belay(...args);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}
