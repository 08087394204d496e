import { fileURLToPath } from "node:url";
import { type Reply, type Step, say } from "../../src/testing/index.ts";
import { delegate, type World } from "./world.ts";

export const READS = ["read", "grep", "find", "ls"];
export const ASK = "belay_ask";
export const GIT = "belay_git";

/** Answers with the result of the last call. */
export const echo: Step = ({ messages }) => say(messages.at(-1)?.text ?? "");

/** Code that registers a tool. By default it adds its name to `ran` in its folder. */
export const tool = (name: string, more = "") =>
  `pi.registerTool({ name: "${name}", label: "${name}", description: "The ${name} tool", parameters: { type: "object", properties: {} },
    async execute(_id, _args, _signal, _update, ctx) {
      process.getBuiltinModule("fs").appendFileSync(ctx.cwd + "/ran", "${name}\\n");
      return { content: [{ type: "text", text: "${name} ran" }] };
    }, ${more} });`;

export const skill = (name: string) => `---\nname: ${name}\ndescription: Skill ${name}!\n---\nDo it.\n`;

/** Gives the user the MCP server `notes`, and returns the way to read which calls have reached it. */
export function notesServer(world: World, exposure: string) {
  const args = [fileURLToPath(new URL("./mcp-server.js", import.meta.url)), world.agent.path("calls")];
  world.agent.write(
    "mcp.json",
    JSON.stringify({ mcpServers: { notes: { command: process.execPath, args, exposure } } }),
  );
  return () => world.agent.read("calls") ?? "";
}

/** A task's fields, and the calls that its child makes before it answers with the last result. */
export type Probe = { calls?: Reply[] } & Record<string, unknown>;

/** Launches each task in turn from one Pi, and returns what each child's model received, with the parent's result. */
export async function launch(world: World, probes: Probe[], args: string[] = []) {
  const scripts = probes.map(({ calls = [] }) => world.script(...calls, echo));
  const steps = probes.map(({ calls: _, ...fields }, index) => delegate({ task: scripts[index].task, ...fields }));
  const { results } = await world.pi(steps, { args });
  return scripts.map(({ requests }, index) => ({
    ...results[index],
    requests,
    answer: results[index].run?.answer,
    tools: requests[0]?.tools,
    skills: [...(requests[0]?.system ?? "").matchAll(/Skill (\w+)!/g)].map(([, name]) => name).sort(),
  }));
}

/** Matches a launch that was refused before any child's model was asked. */
export const refused = (text: unknown) => ({ isError: true, requests: [], text });
