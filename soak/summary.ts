import { canMount } from "./disk.ts";
import { FAULTS, type FaultKind } from "./plan.ts";

export interface Outcome {
  complaints: string[];
  /** The folder with a failed round's log and files. */
  kept?: string;
  /** What really happened, by its line in the summary. Every round has every line. */
  counts: Record<string, number>;
  struck: FaultKind[];
}

export const DISK_NOTE = canMount
  ? "The full disk is real: a tmpfs in a private mount namespace."
  : 'There is no full disk, because "unshare" cannot mount a tmpfs here.';

export function failureText(seed: number, { complaints, kept }: Outcome): string {
  const lines = [...complaints, `Log and files: ${kept}`, `Replay: npm run soak -- --seed ${seed} --rounds 1`];
  return `Round ${seed} failed.\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

export function summaryText(outcomes: readonly Outcome[]): string {
  const total = (count: (outcome: Outcome) => number): string =>
    `${outcomes.reduce((sum, outcome) => sum + count(outcome), 0)}`.padStart(7);
  return [
    `${total(() => 1)} rounds`,
    `${total(({ complaints }) => Number(complaints.length > 0))} failed`,
    ...Object.keys(outcomes[0]?.counts ?? {}).map((line) => `${total(({ counts }) => counts[line] ?? 0)} ${line}`),
    "Faults that met an active run:",
    ...FAULTS.map((kind) => `${total(({ struck }) => struck.filter((one) => one === kind).length)} ${kind}`),
  ].join("\n");
}
