// Whether a scoped shell may run a command line. It limits what is asked for and confines nothing: a program that is
// allowed can do whatever that program does.

import { quoted } from "../../text/plain.ts";
import { describeScopes, type Scope, strictest, type Verdict, verdictOn } from "../rights/scope.ts";
import type { ShellReading, SimpleCommand } from "./command.ts";
import { isBuiltAtRunTime, wrappedBy } from "./indirect.ts";
import { mayMatch, surelyMatches } from "./patterns.ts";

/** Matching takes time in proportion to the square of a command's words, or worse. */
const MOST_WORDS = 300;

/** `reason` is set unless the call is allowed, and says what is. */
export interface Ruling {
  verdict: Verdict;
  reason?: string;
}

function verdictOnCommand(command: SimpleCommand, scopes: readonly Scope[]): Verdict {
  const started = [command, ...wrappedBy(command)];
  return verdictOn(
    {
      surelyMatches: (pattern) => surelyMatches(pattern, command),
      mayMatch: (pattern) => started.some((one) => mayMatch(pattern, one)),
    },
    scopes,
  );
}

/** A long list of arguments is judged as if its end were unknown. */
const shortened = (command: SimpleCommand): SimpleCommand =>
  command.words.length > MOST_WORDS ? { ...command, words: command.words.slice(0, MOST_WORDS), openEnd: "" } : command;

export function ruleOnCommandLine(line: string, reading: ShellReading, scopes: readonly Scope[]): Ruling {
  const ruling = (verdict: Verdict, why: string): Ruling => ({ verdict, reason: `${why} ${describeScopes(scopes)}` });
  if ("obstacle" in reading) return ruling("deny", `Your shell is limited, and this has ${reading.obstacle}.`);
  const commands = reading.commands.map(shortened);
  const unseen = commands.find(isBuiltAtRunTime);
  if (unseen) return ruling("deny", `Your shell is limited, and ${quoted(unseen.text)} could run any command.`);

  // A pattern such as `curl * | python` is about a whole line.
  const whole: SimpleCommand = { text: line, words: [line.trim().replace(/\s+/g, " ")] };
  const ofWhole = verdictOn(
    { surelyMatches: () => false, mayMatch: (pattern) => /[|;&]/.test(pattern) && mayMatch(pattern, whole) },
    scopes.map((scope) => ({ ...scope, otherwise: "allow" })),
  );
  const verdicts = [...commands.map((command) => verdictOnCommand(command, scopes)), ofWhole];
  const verdict = strictest(verdicts);
  if (verdict === "allow") return { verdict };
  const { text } = commands[verdicts.indexOf(verdict)] ?? whole;
  return ruling(verdict, `${quoted(text)} ${verdict === "ask" ? "needs the user's consent" : "is not allowed"}.`);
}
