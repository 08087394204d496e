import { call } from "../../src/testing/index.ts";
import type { World } from "./world.ts";

/** A workflow's text in module form. `body` starts on line 2, and has `scout(task, options)` as well. */
export const moduleForm = (body: string) =>
  `export default async ({ agent, parallel }, input) => { const scout = (task, more) => agent(task, { mode: "scout", ...more });\n${body}\n};\n`;

/** The same in script form. */
export const scriptForm = (body: string) =>
  `export const meta = { name: "flow" }; const scout = (task, more) => agent(task, { mode: "scout", ...more });\n${body}\n`;

/** Writes the user's own workflow "flow", and returns its path. */
export const flow = (world: World, body: string, form = moduleForm) =>
  world.agent.write("workflows/flow.mjs", form(body));

export const fanOut = (width: number) =>
  `return parallel(Array.from({ length: ${width} }, (_, n) => () => scout("Step " + n)));`;

export const callFlow = (more: object = {}) => call("belay_workflow", { name: "flow", ...more });
export const runFlow = (world: World, ...args: string[]) => world.belay("workflow", "run", "flow", "--json", ...args);
export const resumeFlow = (world: World, ...args: string[]) =>
  world.belay("workflow", "resume", "last", "--json", ...args);
