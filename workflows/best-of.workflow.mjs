export const meta = {
  name: "best-of",
  description:
    'Makes N isolated attempts, lands the best that passes, and holds the rest. Input: the task, or {"task", "n", "verify", "mode"}',
};

/** @type {import("pi-belay/workflow").Workflow} */
export default async function bestOf({ agent, run, apply, diff, phase }, input) {
  const { task, n = 3, ...options } = input.trim().startsWith("{") ? JSON.parse(input) : { task: input };
  if (!task?.trim()) throw new Error("Give the task as the input.");
  if (!Number.isInteger(n) || n < 2 || n > 16) throw new Error('"n" must be a whole number from 2 to 16.');

  phase("Attempt");
  const attempts = await Promise.all(
    Array.from({ length: n }, (_, index) =>
      run(task, { agent: "worker", ...options, name: `attempt ${index + 1}`, apply: false }),
    ),
  );
  const passed = attempts.filter(({ status, changes }) => status === "completed" && changes.files.length);
  if (!passed.length) throw new Error("No attempt passed with a change. Nothing has landed.");

  phase("Judge");
  let choice = { best: 1, why: "It was the only one that passed." };
  if (passed.length > 1) {
    const diffs = await Promise.all(
      passed.map(async (attempt, index) => `## Candidate ${index + 1}\n${(await diff(attempt)).slice(0, 60_000)}`),
    );
    const best = { type: "integer", minimum: 1, maximum: passed.length };
    const schema = { type: "object", required: ["best", "why"], properties: { best, why: { type: "string" } } };
    choice = await agent(`Choose the candidate that does this task best.\n\n${task}\n\n${diffs.join("\n")}`, {
      agent: "reviewer",
      name: "judge",
      schema,
    });
  }

  const winner = await apply(passed[choice.best - 1]);
  if (winner.changes.state !== "applied")
    throw new Error(`The best attempt, ${winner.id}, is ${winner.changes.state} and has not landed.`);
  const held = attempts.filter(({ id, changes }) => id !== winner.id && changes.files.length).map(({ id }) => id);
  return `Landed ${winner.name} (${winner.id}). ${choice.why}\nHeld: ${held.join(", ") || "none"}`;
}
