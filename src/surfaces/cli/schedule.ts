import { existsSync } from "node:fs";
import type { Command } from "commander";
import { Refusal } from "../../contract/refusal.ts";
import type { Outcome, Schedule } from "../../contract/schedule.ts";
import { checkDepth } from "../../drivers/child.ts";
import { fire } from "../../schedules/fire.ts";
import { outcomeText, scheduleList, scheduleText } from "../../schedules/listing.ts";
import { removeSchedule } from "../../schedules/manage.ts";
import { readScheduleRequest } from "../../schedules/request.ts";
import { ScheduleStore } from "../../store/schedules.ts";
import { inert, messageOf } from "../../text/plain.ts";
import { withTaskOptions } from "./launch.ts";
import { EXIT, exitCodeOf, print, printDone, printJson, warn } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, agentDir, type Cli } from "./subcommands.ts";

async function runInPi(packageRoot: string, { cwd, what, ceiling }: Schedule): Promise<Outcome> {
  if (!existsSync(cwd)) throw new Refusal(`Its folder ${cwd} is gone. Put it back, or remove the schedule.`);
  const { id, status } =
    "task" in what
      ? (await inPi(packageRoot, { tasks: [what.task], ceiling }, cwd)).report.run
      : await inPi(packageRoot, { workflow: { ...what.workflow, ceiling } }, cwd);
  return { run: id, status };
}

/** Silent when nothing is due, since cron mails whatever is printed. */
async function tick({ packageRoot, json }: Cli): Promise<number> {
  checkDepth();
  // Each Pi starts in a folder of its own, and listens for this process's signals.
  process.env.PI_CODING_AGENT_DIR &&= agentDir();
  process.setMaxListeners(0);
  const schedules = new ScheduleStore(agentDir());
  const firings = schedules.due(warn).map(async ({ id }) => {
    const outcome = await fire(schedules, id, (schedule) => runInPi(packageRoot, schedule)).catch((error: unknown) => ({
      refusal: messageOf(error),
    }));
    if (outcome && !json) print(inert(`Schedule ${id}: ${outcomeText(outcome)}`));
    return outcome ? [{ schedule: id, ...outcome }] : [];
  });
  const fired = (await Promise.all(firings)).flat();
  if (json) printJson(fired);
  const codes = fired.map((outcome) => ("refusal" in outcome ? EXIT.refused : exitCodeOf(outcome))).filter(Boolean);
  return codes.length ? Math.min(...codes) : EXIT.done;
}

export function addScheduleCommands(belay: Command, add: Add): void {
  const group = belay.command("schedule").description("run tasks and workflows later");
  const adding: Command = add(
    group,
    "add",
    "run a task or a workflow later, in this folder",
    async (cli, [text = ""]) => {
      checkDepth();
      const given = Object.entries(adding.opts()).filter(
        ([name]) => name !== "json" && adding.getOptionValueSource(name) !== "default",
      );
      const schedule = await inPi(cli.packageRoot, {
        schedule: readScheduleRequest(Object.fromEntries(given), text),
      });
      return printDone(
        cli.json,
        schedule,
        `${scheduleText(schedule)}\nIt fires while Pi is open in this folder, or from "belay schedule tick".`,
      );
    },
  )
    .argument("[text]", "the task, or the workflow's input")
    .option("--cron <expression>", 'when, again and again: "0 9 * * 1-5"')
    .option("--in <delay>", "when, once: 90s, 10m, 2h, 3d")
    .option("--workflow <name>", "a workflow's name or file, instead of a task");
  withTaskOptions(adding);

  add(group, "ls", "list the schedules of every folder, and how each last fired", ({ json }) => {
    const schedules = new ScheduleStore(agentDir());
    if (json) printJson(schedules.all(warn));
    else print(scheduleList(schedules, warn));
    return EXIT.done;
  }).alias("list");
  add(group, "rm", "remove a schedule; what it has started goes on", async ({ json }, [reference = ""]) => {
    const removed = await removeSchedule(new ScheduleStore(agentDir()), reference);
    return printDone(json, { removed }, `Removed schedule ${removed}.`);
  }).argument("<id>", "its id, or a prefix of it");
  add(group, "tick", "fire what is due, in every folder, and wait for it; for the system's cron", tick);
}
