export const meta = {
  name: "best-of",
  description: "Tries a task several times in isolation, and lands the best attempt",
  input: "The task, or JSON {task, n, agent, approaches: [], models: []}",
};

/** The warnings that say how much a passed check is worth. */
const ABOUT_CHECKS = ["verify-blind", "tests-changed", "tests-prove-nothing", "install-needed"];

const checksOf = ({ evidence, warnings }) => [
  ...evidence.map(({ check, ok, detail }) => `- ${check} ${ok ? "passed" : "FAILED"}: ${detail.slice(0, 1000)}\n`),
  ...warnings.filter(({ code }) => ABOUT_CHECKS.includes(code)).map(({ code, text }) => `- WARNING ${code}: ${text}\n`),
];

function read(input) {
  const given = input.trim().startsWith("{") ? JSON.parse(input) : { task: input };
  const { task, agent, n: asked, approaches: ways, models: named, ...options } = given;
  if (typeof task !== "string" || !task.trim()) throw new Error("Give the task as the input.");
  const [approaches, models] = [ways ?? [], named ?? []];
  const longest = Math.max(approaches.length || 0, models.length || 0);
  const n = asked ?? (longest > 1 ? longest : 3);
  for (const [field, list] of Object.entries({ approaches, models })) {
    if (!Array.isArray(list) || !list.every((item) => typeof item === "string" && item.trim()))
      throw new Error(`"${field}" must be a list of texts.`);
    if (list.length > Math.min(n, 16)) throw new Error(`"${field}" has more entries than there can be attempts ("n").`);
  }
  if (!Number.isInteger(n) || n < 2 || n > 16) throw new Error('"n" must be a whole number from 2 to 16.');
  if (options.model && models.length) throw new Error('"model" and "models" are both given. Keep one.');
  return { task, n, approaches, models, options: { ...options, agent: `${agent ?? ""}`.trim() || "worker" } };
}

/** @type {import("pi-belay/workflow").Workflow} */
export default async function bestOf({ agent, run, apply, diff, phase, edition }, input) {
  const { task, n, approaches, models, options } = read(input);

  phase("Attempt");
  const attempts = await Promise.all(
    Array.from({ length: n }, (_, index) => {
      const approach = approaches[index % approaches.length];
      return run(approach ? `${task}\n\nTake this approach: ${approach}` : task, {
        ...options,
        model: models[index % models.length] ?? options.model,
        name: `attempt ${index + 1}`,
        apply: false,
      });
    }),
  );
  const passed = attempts.filter(({ status, changes }) => status === "completed" && changes.files.length);
  if (!passed.length) throw new Error("No attempt passed with a change. Nothing has landed.");

  phase("Judge");
  let choice = { best: 1, why: "It was the only one that passed." };
  if (passed.length > 1) {
    const candidates = await Promise.all(
      passed.map(async (attempt, index) => {
        const checks = edition > 1 ? checksOf(attempt).join("") : "";
        const patch = (await diff(attempt)).slice(0, 60_000);
        return `## Candidate ${index + 1}\n${checks && `Its checks:\n${checks}\n`}${patch}`;
      }),
    );
    const best = { type: "integer", minimum: 1, maximum: passed.length };
    const schema = { type: "object", required: ["best", "why"], properties: { best, why: { type: "string" } } };
    choice = await agent(`Choose the candidate that does this task best.\n\n${task}\n\n${candidates.join("\n")}`, {
      agent: "reviewer",
      name: "judge",
      schema,
    });
  }

  // After a resume the judge may choose anew, and a second attempt must not land on top of the first.
  const chosen = passed[choice.best - 1];
  const winner = await apply(passed.find(({ changes }) => changes.state === "applied") ?? chosen);
  if (winner.changes.state !== "applied")
    throw new Error(`The best attempt, ${winner.id}, is ${winner.changes.state} and has not landed.`);
  const held = attempts.filter(({ id, changes }) => id !== winner.id && changes.files.length).map(({ id }) => id);
  const isVerified = winner.evidence.some(({ check, ok }) => check === "verify" && ok);
  return [
    ...(isVerified ? [] : ['This work is not verified: no "verify" command has checked it.']),
    `Landed ${winner.name} (${winner.id}). ${winner.id === chosen.id ? choice.why : "It had landed before the resume."}`,
    `Held: ${held.join(", ") || "none"}`,
  ].join("\n");
}
