import { canMount } from "./disk.ts";
import { FAULTS } from "./plan.ts";
import type { Outcome } from "./round.ts";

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
    `${total(({ runs }) => runs)} runs`,
    `${total(({ resumes }) => resumes)} resumes`,
    `${total(({ dependents }) => dependents)} runs that started after others`,
    `${total(({ writes }) => writes)} writes of children checked`,
    `${total(({ usersEdits }) => usersEdits)} edits of the user checked`,
    "Faults that met an active run:",
    ...FAULTS.map((kind) => `${total(({ struck }) => struck.filter((one) => one === kind).length)} ${kind}`),
  ].join("\n");
}
