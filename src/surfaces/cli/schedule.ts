import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { Woken } from "../../contract/cli.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { Outcome, Schedule } from "../../contract/schedule.ts";
import { checkDepth } from "../../drivers/child.ts";
import { dueWakes } from "../../schedules/due-wakes.ts";
import { fire } from "../../schedules/fire.ts";
import { outcomeText, scheduleList, scheduleText } from "../../schedules/listing.ts";
import { removeSchedule } from "../../schedules/manage.ts";
import { readScheduleRequest } from "../../schedules/request.ts";
import { ScheduleStore } from "../../store/schedules.ts";
import type { Wake } from "../../store/wakes.ts";
import { inert, messageOf } from "../../text/plain.ts";
import { withTaskOptions } from "./launch.ts";
import { EXIT, exitCodeOf, print, printDone, printJson, warn, worstCode } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, agentDir, type Cli } from "./subcommands.ts";

async function runInPi(packageRoot: string, { cwd, what, ceiling, quotaWaitMs }: Schedule): Promise<Outcome> {
  if (!existsSync(cwd)) throw new Refusal(`Its folder ${cwd} is gone. Put it back, or remove the schedule.`);
  const { id, status } =
    "task" in what
      ? (await inPi(packageRoot, { tasks: [what.task], ceiling, quotaWaitMs, isTick: true }, cwd)).report.run
      : await inPi(packageRoot, { workflow: { ...what.workflow, ceiling, quotaWaitMs }, isTick: true }, cwd);
  return { run: id, status };
}

type Tried = Outcome & { wake: string };

/** One Pi for each session, so that its runs share their spend caps. An obstacle is told once, and not at every tick. */
async function wakeDue({ packageRoot, store }: Cli): Promise<Tried[]> {
  const wakeSession = async ([session, wakes]: [string, Wake[]]): Promise<Tried[]> => {
    const cwd = wakes[0]?.cwd ?? "";
    const inItsFolder = async (): Promise<Woken[]> => {
      if (!existsSync(cwd)) throw new Refusal(`Its folder ${cwd} is gone.`);
      return inPi(packageRoot, { wake: session, isTick: true }, cwd);
    };
    const woken = await inItsFolder().catch((error: unknown) =>
      wakes.map((wake): Woken => {
        const obstacle = `It has not gone on by itself: ${messageOf(error)}`;
        if (error instanceof Refusal && store.wakes.read(wake.id)) store.wakes.write({ ...wake, obstacle });
        return { id: wake.id, status: "paused", obstacle };
      }),
    );
    return woken.flatMap(({ id, status, obstacle }): Tried[] => {
      if (!obstacle) return [{ wake: id, run: id, status }];
      return wakes.some((wake) => wake.id === id && wake.obstacle === obstacle)
        ? []
        : [{ wake: id, refusal: obstacle }];
    });
  };
  const bySession = Map.groupBy(dueWakes(store, warn), ({ session }) => session);
  return (await Promise.all([...bySession].map(wakeSession))).flat();
}

/** Silent when nothing is due, since cron mails whatever is printed. */
async function tick(cli: Cli): Promise<number> {
  const { packageRoot, json } = cli;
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
  const waking = wakeDue(cli).then((tried) => {
    for (const outcome of json ? [] : tried)
      print(inert(`Wake of ${outcome.wake}: ${"run" in outcome ? outcome.status : outcome.refusal}`));
    return tried;
  });
  const fired = (await Promise.all([...firings, waking])).flat();
  if (json) printJson(fired);
  return worstCode(fired.map((outcome) => ("refusal" in outcome ? EXIT.refused : exitCodeOf(outcome))));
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
  add(group, "tick", "fire and wake what is due, in every folder, and wait for it; for the system's cron", tick);
}
