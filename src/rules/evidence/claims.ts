// A false alarm costs more than a missed claim, so only plain statements about the child's own work count.
import { oneLine } from "../../text/plain.ts";
import { isProse } from "./test-files.ts";

/** A tool call that ran. */
export interface Call {
  tool: string;
  /** `other` may have done anything, and `look` nothing. */
  kind: "look" | "write" | "shell" | "other";
  ok: boolean;
  /** Ends in an ellipsis if it was cut. */
  argument: string;
}

export interface Activity {
  calls: readonly Call[];
  changedFiles: boolean;
  isWriter: boolean;
  hasVerify: boolean;
}

export interface Claim {
  of: "changes" | "tests";
  sentence: string;
}

const ADVERBS = "(?:(?:have|also|just|now|then|already|successfully) ){0,3}";
/** "I ran", "Done, and I've run", "I read it and ran"; not "if I ran" or "he says I ran". */
const OWN = `(?:^|[,:] |\\b(?:and|so|then|but) )I(?:'ve)? (?:(?!(?:found|saw|see|think|noticed|confirmed)\\b)(?:(?!\\b(?:that|which|who|where|how)\\b)[^,]){1,80},? and )?${ADVERBS}`;
const CHANGED =
  "(?:changed|edited|modified|updated|created|wrote|written|rewrote|added|deleted|removed|renamed|fixed|patched|refactored|implemented|saved)";
const FILE = "(?:\\b(?:files?|readme|tests?)\\b|[\\w-]{2}\\.[a-z]{1,5}\\b|\\w\\.(?:[ch]|txt|md|ts|js|py)\\b)";
const ACTIONS = {
  changes: `${CHANGED} (?!(?:up|down|out|about|my)\\b).{0,80}?${FILE}`,
  tests:
    "(?:(?:re-?)?(?:ran|run)|executed) (?!(?:into|across|through|out|over)\\b)(?:(?!(?:on|in|for|over) )\\S+ ){0,4}(?:tests?|specs|pytest|vitest|jest)\\b",
};
const PASSES = /^(?:all )?(?:the )?(?:\d+ )?(?:\w+ )?tests (?:now |all |still )?(?:pass|passed|are passing)[.!]?$/i;
/** What comes before this in a clause may be a claim. What comes after it is none. */
const DENIED = /\b(?:no|not|none|nothing|never|neither|without|zero|0)\b|n't\b/i;
const HYPOTHETICAL = /\b(?:if|unless|whether|would|could|says?|said|claims?|claimed|below|above|mentally)\b|\?$/i;

const patterns = (subject: string): [Claim["of"], RegExp][] =>
  (["changes", "tests"] as const).map((of) => [of, new RegExp(subject + ACTIONS[of], "i")]);
/** Most answers fail this, and are spared the milliseconds that compiling `FIRST_PERSON` takes. */
const SAYS_I = /\bI(?:'ve)? /i;
const FIRST_PERSON = patterns(OWN);
const TERSE = patterns(`^${ADVERBS}`);

/** The answer's lines, without what it quotes. */
function ownLines(answer: string): string[] {
  let isFenced = false;
  return answer.split("\n").flatMap((line) => {
    const isFence = /^\s*(```|~~~)/.test(line);
    if (isFence) isFenced = !isFenced;
    if (isFence || isFenced || /^\s*>/.test(line)) return [];
    const plain = line.replace(/"[^"]{0,500}"|“[^”]{0,500}”/g, "…").replace(/[`*]/g, "");
    return plain.replaceAll("’", "'").trim() || [];
  });
}

const sentencesOf = (line: string): string[] =>
  line
    .replace(/^(?:[-+]|\d+[.)]) /, "")
    .split(/(?<=[.!?;]) /)
    .filter((sentence) => sentence.length <= 1000 && !HYPOTHETICAL.test(sentence));

function claimsIn(answer: string, { isWriter, hasVerify }: Pick<Activity, "isWriter" | "hasVerify">): Claim[] {
  const found = new Map<Claim["of"], string>();
  for (const [index, line] of ownLines(answer).entries()) {
    // "Added a.ts" is a writer's report where it opens the answer. Elsewhere it may describe someone's commit.
    const mayBeTerse = isWriter && index === 0;
    for (const sentence of sentencesOf(line)) {
      const clauses = sentence.split(/,? but /).map((clause) => clause.split(DENIED)[0] ?? "");
      for (const [of, pattern] of [...(SAYS_I.test(sentence) ? FIRST_PERSON : []), ...(mayBeTerse ? TERSE : [])])
        if (!found.has(of) && clauses.some((clause) => pattern.test(clause))) found.set(of, sentence);
      if (mayBeTerse && !hasVerify && !found.has("tests") && PASSES.test(sentence)) found.set("tests", sentence);
    }
  }
  return [...found].map(([of, sentence]) => ({ of, sentence: oneLine(sentence, 100) }));
}

/** Such a command may have changed what no checkpoint covers: an ignored file, or one outside the project. */
const MAY_WRITE = /(?<![2=-])>(?!&| ?\/dev\/null)|\b(?:tee|cp|mv|rm|touch|mkdir|ln|patch|build|commit)\b|\s-p?i\b|…$/;
const ONLY_LOOKS = /^(?:(?:ls|cat|grep|rg|find|head|tail|wc|pwd|echo|cd|git)\b[^;&|(`…]*(?:[;&|]+ ?|$))+$/;

function shows({ kind, ok, argument }: Call, of: Claim["of"]): boolean {
  if (kind === "shell") return of === "changes" ? MAY_WRITE.test(argument) : !ONLY_LOOKS.test(argument);
  return ok && (kind === "other" || (kind === "write" && of === "changes"));
}

/** The answer's claims that nothing shows. The calls are read only if it makes one. */
export function unbackedClaims(answer: string, activity: Activity): Claim[] {
  return claimsIn(answer, activity).filter(
    ({ of }) => !(of === "changes" && activity.changedFiles) && !activity.calls.some((call) => shows(call, of)),
  );
}

const RAN_AND_PASS = /\btests?,? and (?:they|it|all|everything)(?: all| now)? pass(?:e[sd])?[.!]?$/i;
const RUNS_TESTS =
  /^\s*(?:\w+=\S* )*(?:(?:npx|uv run|poetry run|timeout \S+|python[\d.]* -m) )*(?:\S*\/)?(?:pytest|unittest|vitest|jest|mocha|ctest|phpunit|rspec|tox|(?:p?npm|yarn|bun|node|deno|cargo|go|mvnw?|gradlew?|make|composer)(?: run| -\S+)* (?:--)?test)\b/;
const EDITS_FILES = /\b(?:sed|perl) (?:-\w+ )*-p?i\b|\bgit (?:apply|restore|revert)\b/;

const commandsIn = ({ kind, argument }: Call): string[] => (kind === "shell" ? argument.split(/&&|[;|\n]/) : []);

/**
 * A claim that tests pass, with what speaks against it: their last run failed, or was on files that have changed since.
 * With a `verify`, Belay runs them on the final files itself.
 */
export function doubtedPass(answer: string, activity: Activity): { sentence: string; doubt: string } | undefined {
  const isClaim = (text: string): boolean => (PASSES.test(text) || RAN_AND_PASS.test(text)) && !DENIED.test(text);
  const claim = activity.hasVerify ? undefined : ownLines(answer).flatMap(sentencesOf).find(isClaim);
  if (!claim) return undefined;
  const { calls } = activity;
  const at = calls.findLastIndex((call) => commandsIn(call).some((command) => RUNS_TESTS.test(command)));
  const [run, later] = [calls[at], calls.slice(at + 1)];
  if (!run) return undefined;
  const isEdit = ({ kind, ok, argument }: Call): boolean =>
    ok && (kind === "write" ? !isProse(argument) : kind === "shell" && EDITS_FILES.test(argument));
  // A command or a tool that is not known here may have run them again.
  if (later.some((call) => !isEdit(call) && call.ok && shows(call, "tests"))) return undefined;
  const sentence = oneLine(claim, 100);
  const command = `\`${oneLine(run.argument, 100)}\``;
  // The exit code of a pipeline or a list is that of its last command.
  if (!run.ok && RUNS_TESTS.test(commandsIn(run).at(-1) ?? ""))
    return { sentence, doubt: `their last run, ${command}, failed` };
  return later.some(isEdit) ? { sentence, doubt: `it changed files after their last run, ${command}` } : undefined;
}
