export const meta = {
  name: "implement",
  description: "Plans a change, and has isolated writers make and land its parts",
  input: "The goal, or JSON {task, agent}; the agent builder has a shell",
};

const PLAN = {
  type: "object",
  required: ["stages"],
  properties: {
    stages: {
      type: "array",
      minItems: 1,
      items: { type: "array", minItems: 1, maxItems: 8, items: { type: "string" } },
    },
  },
};

/** @type {import("pi-belay/workflow").Workflow} */
export default async function implement({ agent, run, phase }, input) {
  const { task, ...options } = input.trim().startsWith("{") ? JSON.parse(input) : { task: input };
  if (typeof task !== "string" || !task.trim()) throw new Error("Give the goal as the input.");
  options.agent = `${options.agent ?? ""}`.trim() || "worker";

  phase("Plan");
  const { stages } = await agent(
    `Plan this change as stages, each a list of tasks. A stage's tasks run at once, and each must leave the project working by itself.\n\n${task}`,
    { agent: "planner", name: "plan", schema: PLAN },
  );

  const report = [];
  let isUnverified = false;
  for (const [index, parts] of stages.entries()) {
    phase(`Stage ${index + 1} of ${stages.length}`);
    const runs = await Promise.all(parts.map((part) => run(`${part}\n\nThis is one part of: ${task}`, options)));
    const isKeptOut = ({ state }) => state === "conflict" || (state === "held" && options.apply !== false);
    const stuck = runs.filter(({ status, changes }) => status !== "completed" || isKeptOut(changes));
    if (stuck.length)
      throw new Error(
        `Stage ${index + 1} did not land whole. The work of ${stuck.map(({ id }) => id).join(", ")} is kept.`,
      );
    for (const { name, changes, evidence } of runs) {
      const isVerified = evidence.some(({ check, ok }) => check === "verify" && ok);
      isUnverified ||= !isVerified;
      report.push(
        `- ${name} (${isVerified ? "verified" : "not verified"}): ${changes.files.join(", ") || "no changes"}`,
      );
    }
  }
  if (isUnverified) report.unshift('This work is not verified: no "verify" command has checked it.');
  return report.join("\n");
}
