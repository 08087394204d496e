import { Refusal } from "../contract/refusal.ts";
import type { Recurrence } from "../contract/schedule.ts";
import { messageOf, quoted } from "../text/plain.ts";

/** The first occurrence after now, if there is one. */
export async function nextOccurrence({ expression, timezone }: Recurrence): Promise<number | undefined> {
  const { Cron } = await import("croner");
  try {
    // Croner would take it for a date.
    if (expression.includes(":")) throw new Error("it holds a colon");
    return new Cron(expression, { timezone }).nextRun()?.getTime();
  } catch (error) {
    throw new Refusal(
      `--cron ${quoted(expression)} is not a cron expression (${messageOf(error).replace(/^CronPattern: |\.$/g, "")}). ` +
        'Give minute, hour, day, month and weekday in quotes, such as "0 9 * * 1-5".',
    );
  }
}
