// Belay's side of a script's calls. All that arrives here is JSON from a model's code.

import { Refusal } from "../../contract/refusal.ts";
import type { Run } from "../../contract/run.ts";
import { quoted } from "../../text/plain.ts";
import { nullIfFailed } from "../load.ts";
import type { AgentOptions, Dsl } from "../types.ts";

type Word = (first: unknown, second: unknown) => unknown;

export function wordsOf(dsl: Dsl): ReadonlyMap<unknown, Word> {
  const own = new Map<unknown, Run>();
  const ownRun = (word: string, id: unknown): Run => {
    const run = own.get(id);
    if (run) return run;
    throw new Refusal(`${word}() takes what run() gave this script, and ${quoted(id ?? null)} is not the id of one.`);
  };
  // A step checks its own task and options. JSON has turned missing options into null.
  const step = (task: unknown, options: unknown): [string, AgentOptions] => [task as string, options ?? {}];
  return new Map<unknown, Word>(
    Object.entries<Word>({
      agent: (task, options) => nullIfFailed(dsl.agent(...step(task, options))),
      async run(task, options) {
        const run = await dsl.run(...step(task, options));
        own.set(run.id, run);
        return run;
      },
      apply: (id) => dsl.apply(ownRun("apply", id)),
      diff: (id) => dsl.diff(ownRun("diff", id)),
      phase: (title) => dsl.phase(String(title)),
      log: (message) => dsl.log(message),
      // The jobs run in the script. This checks the options, and tells the workflow that failures become null.
      fanOut: (options) => dsl.parallel([() => null], options ?? {}),
    }),
  );
}
