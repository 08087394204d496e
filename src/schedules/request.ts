import { Refusal } from "../contract/refusal.ts";
import type { Scheduled, ScheduleRequest } from "../contract/schedule.ts";
import { readTask } from "../contract/task.ts";
import { flag, optionalMessage, optionalTime, readMaxCost, readTime } from "../contract/values.ts";
import { quoted } from "../text/plain.ts";

function readWhat({ workflow, ...options }: Record<string, unknown>, text: string): Scheduled {
  if (workflow === undefined) {
    const { timeout, ...fields } = options;
    readMaxCost(fields.maxCost ?? fields["max-cost"]);
    const limit = timeout === undefined ? {} : { timeoutMs: readTime(timeout, "--timeout") };
    return { task: readTask({ ...fields, ...limit, task: text }) };
  }
  const { remote, ...others } = options;
  const [extra] = Object.keys(others);
  if (extra) throw new Refusal(`${quoted(extra)} is an option of a task, and a workflow sets its own. Leave it out.`);
  return {
    workflow: {
      name: `${workflow}`,
      input: optionalMessage(text, "input") || undefined,
      remote: remote === undefined ? undefined : flag(remote, "--remote"),
    },
  };
}

/** Reads the options of `schedule add`, and the task or the workflow's input that follows them. */
export function readScheduleRequest(options: Record<string, unknown>, text: string): ScheduleRequest {
  const { cron, in: delay, approve, waitForQuota, "wait-for-quota": wait = waitForQuota, ...rest } = options;
  if ((cron === undefined) === (delay === undefined))
    throw new Refusal('Say when, with either --cron "0 9 * * 1-5" or --in 2h.');
  const when = cron === undefined ? { delayMs: readTime(delay, "--in") } : { cron: `${cron}`.trim() };
  return {
    when,
    what: readWhat(rest, text),
    approve: approve === true,
    quotaWaitMs: optionalTime(wait, "--wait-for-quota"),
  };
}
