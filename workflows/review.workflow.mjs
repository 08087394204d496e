import { execFileSync } from "node:child_process";

export const meta = {
  name: "review",
  description:
    "Reviews the current diff from three sides, and has another child check each finding. Input: a base, such as main",
};

const SIDES = ["correctness and edge cases", "security and loss of data", "tests that are missing or cannot fail"];
const MOST_DIFF = 200_000;
const text = { type: "string" };
const FINDINGS = {
  type: "object",
  required: ["findings"],
  properties: {
    findings: {
      type: "array",
      items: { type: "object", required: ["file", "problem"], properties: { file: text, problem: text } },
    },
  },
};
const VERDICT = { type: "object", required: ["real", "why"], properties: { real: { type: "boolean" }, why: text } };

/** @type {import("pi-belay/workflow").Workflow} */
export default async function review({ agent, parallel, phase, cwd }, input) {
  const git = (...args) =>
    execFileSync("git", ["--no-optional-locks", ...args], { cwd, encoding: "utf8", maxBuffer: 2 ** 28, stdio: "pipe" });
  const diff = git("diff-index", "--patch", "--merge-base", "--end-of-options", input.trim() || "HEAD", "--");
  const untracked = git("ls-files", "--others", "--exclude-standard");
  if (!diff && !untracked) return "There are no changes to review.";
  const cut = diff.length > MOST_DIFF ? "\n(The diff is cut here.)" : "";
  const change = `${diff.slice(0, MOST_DIFF)}${cut}\nNew files, to read in full:\n${untracked.slice(0, 10_000) || "none"}`;

  phase("Review");
  const reviews = await parallel(
    SIDES.map(
      (side) => () =>
        agent(`Review this change for ${side}.\n\n${change}`, { agent: "reviewer", name: side, schema: FINDINGS }),
    ),
  );
  const findings = reviews.flatMap((review) => review?.findings ?? []);

  phase("Check");
  const verdicts = await parallel(
    findings.map(
      ({ file, problem }) =>
        () =>
          agent(`Check this finding in the code, and try to refute it.\n\n${file}: ${problem}`, {
            agent: "reviewer",
            name: `check ${file}`,
            schema: VERDICT,
          }),
    ),
  );

  const lines = findings.flatMap(({ file, problem }, index) => {
    const verdict = verdicts[index];
    return verdict?.real === false
      ? []
      : `- ${file}: ${problem} (${verdict ? `confirmed: ${verdict.why}` : "NOT CHECKED"})`;
  });
  const missed = SIDES.filter((_, index) => !reviews[index]).map((side) => `NOT REVIEWED: ${side}`);
  if (missed.length === SIDES.length) throw new Error("Every reviewer failed.");
  return [`${lines.length} of ${findings.length} findings stand.${cut}`, ...lines, ...missed].join("\n");
}
