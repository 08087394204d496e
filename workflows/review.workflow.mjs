import { execFileSync } from "node:child_process";

export const meta = {
  name: "review",
  description: "Reviews the current diff from three sides, and checks each finding",
  input: "Optional: a git base such as main, a focus, or JSON {base, focus}",
};

const SIDES = ["correctness and edge cases", "security and loss of data", "tests that are missing or cannot fail"];
const MOST_DIFF = 200_000;
const MOST_NAMES = 10_000;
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

const GROUPS = {
  type: "object",
  required: ["groups"],
  properties: { groups: { type: "array", items: { type: "array", items: { type: "integer" } } } },
};

function read(input, git) {
  const given = input.trim();
  if (given.startsWith("{")) {
    const { base, focus, ...unknown } = JSON.parse(given);
    if (Object.keys(unknown).length) throw new Error(`The input has no field "${Object.keys(unknown)[0]}".`);
    if ([base, focus].some((value) => typeof (value ?? "") !== "string"))
      throw new Error('"base" and "focus" must be texts.');
    // A model fills every field, and a script's variable may not be set. Only the second comes without a focus.
    if (base?.trim() === "") {
      if (focus === undefined) throw new Error('"base" is empty. Give a git base such as main, or leave it out.');
      return { base: "HEAD", focus: focus?.trim(), doubt: '"base" is empty, so the base is HEAD.' };
    }
    if (base && !resolves(base.trim(), git)) throw new Error(`Git does not know the base "${base}". Fetch it first.`);
    return { base: base?.trim() || "HEAD", focus: focus?.trim() };
  }
  if (/(^|\s)--fail-on-findings(\s|$)/.test(given))
    throw new Error('--fail-on-findings is an option of "belay workflow run" in a shell, and no part of the input.');
  if (!given || resolves(given, git)) return { base: given || "HEAD" };
  const doubt = `Git does not know "${given}", so it is the focus, and the base is HEAD.`;
  return { base: "HEAD", focus: given, doubt: /\s/.test(given) ? undefined : doubt };
}

function resolves(revision, git) {
  try {
    return Boolean(git("rev-parse", "--verify", "--quiet", "--end-of-options", revision));
  } catch {
    return false;
  }
}

const fileOf = ({ file }) => file.trim().replace(/^\.\/|:\d+([-:]\d+)?$/g, "");
const wordsOf = (finding) =>
  `${fileOf(finding)}\n${finding.problem
    .toLowerCase()
    .replace(/[\s.]+/g, " ")
    .trim()}`;

/** Makes one finding of those that say the same. Each other wording is kept, so a wrong merge hides nothing. */
async function merged(all, { agent, parallel }) {
  const findings = all.filter((one, index) => all.findIndex((other) => wordsOf(other) === wordsOf(one)) === index);
  if (!findings.some((one) => findings.some((other) => one.side !== other.side && fileOf(one) === fileOf(other))))
    return findings;
  const list = findings.map(({ file, problem }, index) => `${index + 1}. ${file}: ${problem}`).join("\n");
  const task = `Group the findings that describe the same fault in the same file, by their numbers.\n\n${list}`;
  const [answer] = await parallel([() => agent(task, { mode: "scout", name: "merge", schema: GROUPS })]);
  const left = new Set(findings);
  for (const numbers of answer?.groups ?? []) {
    const [first, ...others] = [...new Set(numbers)].map((n) => findings[n - 1]).filter((one) => left.has(one));
    for (const other of others.filter((one) => fileOf(one) === fileOf(first))) {
      first.problem += ` Also reported as: ${other.problem}`;
      left.delete(other);
    }
  }
  return [...left];
}

/** @type {import("pi-belay/workflow").Workflow} */
export default async function review({ agent, parallel, phase, cwd, edition, reportFindings }, input) {
  const git = (...args) =>
    execFileSync("git", ["--no-optional-locks", ...args], { cwd, encoding: "utf8", maxBuffer: 2 ** 28, stdio: "pipe" });
  const { base, focus, doubt } = read(input, git);
  const notes = doubt ? [doubt] : [];
  const diff = git("diff-index", "--patch", "--merge-base", "--end-of-options", base, "--");
  const untracked = git("ls-files", "--others", "--exclude-standard");
  if (!diff && !untracked) {
    reportFindings(0, { isComplete: !doubt });
    return [...notes, "There are no changes to review."].join("\n");
  }
  const cut = diff.length > MOST_DIFF ? "\n(The diff is cut here.)" : "";
  const change = `${diff.slice(0, MOST_DIFF)}${cut}\nNew files, to read in full:\n${untracked.slice(0, MOST_NAMES) || "none"}`;

  phase("Review");
  const reviews = await parallel(
    SIDES.map(
      (side) => () =>
        agent(`Review this change for ${side}.${focus ? `\n\nFocus on: ${focus}` : ""}\n\n${change}`, {
          agent: "reviewer",
          name: side,
          schema: FINDINGS,
        }),
    ),
  );
  const all = reviews.flatMap((review, side) => (review?.findings ?? []).map((finding) => ({ ...finding, side })));
  const findings = edition > 1 ? await merged(all, { agent, parallel }) : all;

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
  if (untracked.length > MOST_NAMES) missed.push("NOT REVIEWED: some new files, since there are too many to list");
  reportFindings(lines.length, { isComplete: !missed.length && !cut && !doubt });
  return [...notes, `${lines.length} of ${findings.length} findings stand.${cut}`, ...lines, ...missed].join("\n");
}
