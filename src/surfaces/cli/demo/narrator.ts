import type { Run } from "../../../contract/run.ts";
import { changesOf } from "../../../reports/report.ts";
import { statusOf } from "../../../reports/words.ts";

export function narrator(say: (text: string) => void) {
  let steps = 0;
  const show = (text = ""): void => say(text.trimEnd().replace(/^/gm, "   "));
  return {
    show,
    step: (title: string): void => say(`\n${++steps}. ${title}`),
    run(run: Run): void {
      const outcome = changesOf(run, 5) ?? `"${run.answer}"`;
      show(`${run.id}  ${run.name.padEnd(8)} ${statusOf(run).padEnd(17)} ${outcome}`);
    },
    /** Says a thing only if it is so. */
    observe(isSo: boolean, claim: string): void {
      if (!isSo) throw new Error(`The demo expected this, and did not see it: ${claim}`);
      show(`✓ ${claim}`);
    },
  };
}

export type Narrator = ReturnType<typeof narrator>;
