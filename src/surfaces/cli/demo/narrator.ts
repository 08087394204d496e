import type { Run } from "../../../contract/run.ts";
import { changesOf } from "../../../reports/report.ts";
import { statusOf } from "../../../reports/words.ts";

export interface Narrator {
  step(title: string): void;
  show(text: string | undefined): void;
  run(run: Run): void;
  /** Says a thing only if it is so. */
  observe(isSo: boolean, claim: string): void;
}

export function narrator(say: (text: string) => void): Narrator {
  let steps = 0;
  const show = (text = ""): void => say(text.trimEnd().replace(/^/gm, "   "));
  return {
    show,
    step: (title) => say(`\n${++steps}. ${title}`),
    run: (run) =>
      show(
        [`${run.id}  ${run.name.padEnd(8)} ${statusOf(run).padEnd(17)}`, changesOf(run, 5) ?? `"${run.answer}"`].join(
          " ",
        ),
      ),
    observe(isSo, claim) {
      if (!isSo) throw new Error(`The demo expected this, and did not see it: ${claim}`);
      show(`✓ ${claim}`);
    },
  };
}
