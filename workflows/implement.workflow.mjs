export const meta = {
  name: "implement",
  description:
    'Plans a change, and has isolated writers make, verify and land its parts. Input: the goal, or {"task", "verify", "mode"}',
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
  if (!task?.trim()) throw new Error("Give the goal as the input.");

  phase("Plan");
  const { stages } = await agent(
    `Plan this change as stages, each a list of tasks. A stage's tasks run at once, and each must leave the project working by itself.\n\n${task}`,
    { agent: "planner", name: "plan", schema: PLAN },
  );

  const report = [];
  for (const [index, parts] of stages.entries()) {
    phase(`Stage ${index + 1} of ${stages.length}`);
    const runs = await Promise.all(
      parts.map((part) => run(`${part}\n\nThis is one part of: ${task}`, { agent: "worker", ...options })),
    );
    const isKeptOut = ({ state }) => state === "conflict" || (state === "held" && options.apply !== false);
    const stuck = runs.filter(({ status, changes }) => status !== "completed" || isKeptOut(changes));
    if (stuck.length)
      throw new Error(
        `Stage ${index + 1} did not land whole. The work of ${stuck.map(({ id }) => id).join(", ")} is kept.`,
      );
    for (const { name, changes, evidence } of runs) {
      const verified = evidence.some(({ check, ok }) => check === "verify" && ok) ? "verified" : "not verified";
      report.push(`- ${name} (${verified}): ${changes.files.join(", ") || "no changes"}`);
    }
  }
  return report.join("\n");
}
