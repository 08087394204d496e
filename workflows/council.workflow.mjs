export const meta = {
  name: "council",
  description: "Puts a question to private ballots; gives the majority and dissent",
  input: "A yes-or-no question, or JSON {question, options: [], n, models: []}",
};

const VIEWS = ["a cautious maintainer", "a user of the product", "a sceptic who looks for what could go wrong"];

/** @type {import("pi-belay/workflow").Workflow} */
export default async function council({ agent, parallel }, input) {
  const {
    question,
    options = ["yes", "no"],
    models = [],
    n = models.length || 3,
    ...unknown
  } = input.trim().startsWith("{") ? JSON.parse(input) : { question: input };
  if (!question?.trim()) throw new Error("Give the question as the input.");
  if (Object.keys(unknown).length) throw new Error(`The input has no field "${Object.keys(unknown)[0]}".`);
  if (!Number.isInteger(n) || n < 2 || n > 15) throw new Error('"n" must be a whole number from 2 to 15.');

  const schema = {
    type: "object",
    required: ["vote", "why"],
    properties: { vote: { enum: options }, why: { type: "string" } },
  };
  // No member sees another's ballot.
  const ballots = await parallel(
    Array.from(
      { length: n },
      (_, seat) => () =>
        agent(`Vote on this as ${VIEWS[seat % VIEWS.length]}. Look at the project if that helps.\n\n${question}`, {
          mode: "scout",
          name: `seat ${seat + 1}`,
          model: models[seat % models.length],
          schema,
        }),
    ),
  );

  const cast = ballots.filter(Boolean);
  if (!cast.length) throw new Error("No ballot was cast.");
  const votesFor = (option) => cast.filter(({ vote }) => vote === option);
  // A majority of all seats, so that failed ballots cannot make one.
  const winner = options.find((option) => votesFor(option).length > n / 2);
  const line = ({ vote, why }) => `- ${vote}: ${why}`;
  const lost = cast.length < n ? [`${n - cast.length} of ${n} ballots failed.`] : [];
  if (winner === undefined) return ["No majority.", ...cast.map(line), ...lost].join("\n");
  const dissent = cast.filter(({ vote }) => vote !== winner).map(line);
  return [
    `Majority: ${winner} (${votesFor(winner).length} of ${n})`,
    ...votesFor(winner).map(line),
    `Dissent:${dissent.length ? "" : " none"}`,
    ...dissent,
    ...lost,
  ].join("\n");
}
