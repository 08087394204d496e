// A run in a Pi of its own, with no terminal: the side that starts that Pi, and the side that it runs.

import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { textIfExists } from "../../base/files.ts";
import { expandHome } from "../../base/paths.ts";
import type { WakeRequest, Woken } from "../../contract/cli.ts";
import {
  CLI_FOLDER,
  type CliResult,
  type Detachable,
  type Detached,
  REPLY_FILE,
  REQUEST_FILE,
} from "../../contract/cli.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { Report } from "../../contract/run.ts";
import { checkDepth, type Parent } from "../../drivers/child.ts";
import { CHECK_PI, isPiProgram, resultOf, SERVE_ARGS, spawnPi } from "../../pi/program.ts";
import { listed, messageOf } from "../../text/plain.ts";
import { noSignal } from "../caller.ts";
import { reportOf } from "../report.ts";
import type { Session } from "../session.ts";
import { launch, relaunch } from "./launch.ts";
import { ceilingOf } from "./launcher.ts";

/** Longer than Pi waits for an MCP server. */
const START_MS = 180_000;
const LOG_FILE = "pi.log";

async function start<Reply>(
  packageRoot: string,
  request: Detached | WakeRequest,
  cwd: string,
  flags: string[] = [],
): Promise<Reply> {
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  const read = (name: string): string | undefined => textIfExists(join(folder, name));
  // A file, since a write to a pipe fails once the starter has gone.
  const log = openSync(join(folder, LOG_FILE), "w");
  try {
    writeFileSync(join(folder, REQUEST_FILE), JSON.stringify(request));
    const { PI_CODING_AGENT_DIR: agentDir } = process.env;
    const pi = spawnPi(packageRoot, [...flags, ...SERVE_ARGS], {
      cwd,
      env: {
        ...process.env,
        [CLI_FOLDER]: folder,
        PI_CODING_AGENT_DIR: agentDir && resolve(expandHome(agentDir)),
      },
      stdio: ["ignore", log, log],
      detached: true,
      windowsHide: true,
    });
    let ending: string | undefined;
    pi.on("error", (error) => (ending = messageOf(error)));
    pi.on("exit", (code, signal) => (ending = signal ?? `exit code ${code}`));
    pi.unref();
    for (const until = performance.now() + START_MS; ; await sleep(50)) {
      const reply = read(REPLY_FILE);
      if (reply) return resultOf<Reply>(reply);
      if (ending)
        throw new Refusal(`Pi could not start (${ending}). ${CHECK_PI}\n${read(LOG_FILE)?.slice(-2000)}`.trim());
      if (performance.now() > until) pi.kill("SIGKILL");
    }
  } finally {
    closeSync(log);
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Without those that are part of Pi, which the flags decide. */
const extensionsOf = (parent: Parent): string[] =>
  parent.extensions().flatMap(({ path }) => (path.startsWith("builtin:") ? [] : path));

const flagsOf = (parent: Parent): string[] => [
  ...(isPiProgram() ? (parent.piFlags?.() ?? []) : []),
  parent.isTrusted() ? "--approve" : "--no-approve",
];

async function startFrom(session: Session, packageRoot: string, detach: Detachable): Promise<Report> {
  const { parent, spend } = session;
  // The Pi that resumes a run counts that run's spend itself.
  const own = "resume" in detach && session.has(detach.resume) ? session.read(detach.resume)?.usage : undefined;
  const limits = {
    ceiling: ceilingOf(parent),
    extensions: extensionsOf(parent),
    spend: { tokens: Math.max(0, spend.tokens - (own?.tokens ?? 0)), cost: Math.max(0, spend.cost - (own?.cost ?? 0)) },
  };
  return (await start<CliResult>(packageRoot, { detach, starter: process.pid, limits }, parent.cwd, flagsOf(parent)))
    .report;
}

/** Starts a Pi that outlives this one, and wakes what this session has left wakes for. */
export function detachWaker({ parent }: Session, packageRoot: string): Promise<Woken[]> {
  return start(packageRoot, { wake: parent.session, starter: process.pid }, parent.cwd, flagsOf(parent));
}

/**
 * Launches or resumes a run in a Pi that outlives this process, and resolves once it has begun. Inside Pi, the run
 * keeps the session's limits, its result comes back to the session, and if it is active here it is paused first.
 * One that ends before that pause is reported as it ended.
 */
export async function detachRun(
  session: Session | undefined,
  packageRoot: string,
  request: Detachable,
  cwd: string,
): Promise<Report> {
  checkDepth();
  if (!session) return (await start<CliResult>(packageRoot, { detach: request, starter: process.pid }, cwd)).report;
  const record = "resume" in request ? session.read(request.resume) : undefined;
  if (record?.workflow || record?.asideOf)
    throw new Refusal(
      `Run ${record.id} is ${record.workflow ? "a step of a workflow" : "a side question"}, so it cannot be detached.`,
    );
  const move = (): Promise<Report> => startFrom(session, packageRoot, request);
  const report = record ? ((await session.handOver(record.id, move)) ?? reportOf(session.store, record)) : await move();
  session.adopt(report.run.id);
  return report;
}

/** In the detached Pi: launches the run. */
export async function runDetached(session: Session, { detach, limits }: Detached): Promise<Report> {
  const loaded = extensionsOf(session.parent);
  const missing = limits?.extensions.filter((path) => !loaded.includes(path)) ?? [];
  if (missing.length) {
    throw new Refusal(
      `The run was not detached: a new Pi does not load ${listed(missing, 6)}, which may limit what a child does. Resume it in this session.`,
    );
  }
  if (limits) session.inherit(limits.spend);
  const caller = {
    signal: noSignal(),
    ceiling: limits?.ceiling,
    approved: detach.approve,
    quotaWaitMs: detach.quotaWaitMs,
  };
  const [supervisor] =
    "tasks" in detach
      ? await launch(session, detach.tasks, caller)
      : [await relaunch(session, detach.resume, { ...detach, action: "resume" }, caller)];
  if (!supervisor) throw new Refusal("There is no task to run.");
  return reportOf(session.store, supervisor.record);
}
