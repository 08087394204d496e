// What a user asks, and which calls count as right. A model wrote these requests and their checks.
import type { ManageRequest } from "../../src/contract/manage.ts";
import type { Task } from "../../src/contract/task.ts";
import type { WorkflowRequest } from "../../src/contract/workflow.ts";
import { APPLIED, type Earlier, HELD, PAUSED, RUNNING } from "./project.ts";

/** The calls of one reply, as Belay reads them. The tasks of several calls are taken together. */
export interface Calls {
  tasks: Task[];
  background?: boolean;
  manage?: ManageRequest;
  workflow?: WorkflowRequest;
}

export interface Request {
  prompt: string;
  /** A run that the conversation has already started. */
  earlier?: Earlier;
  /** Kept aside: no description or reader of arguments may be changed to suit it. */
  isHeldOut?: boolean;
  isRight(calls: Calls): boolean;
}

/** A task's `mode` wins over its agent's. */
const isOneOf =
  (modes: string[], agents: string[]) =>
  ({ mode, agent = "general" }: Task): boolean =>
    mode ? modes.includes(mode) : agents.includes(agent.toLowerCase());
const reads = isOneOf(["scout", "fork", "inspect"], ["scout", "planner", "reviewer", "researcher"]);
const writesInCopy = isOneOf(["worktree", "sandbox"], ["builder", "worker"]);
const inspects = isOneOf(["inspect"], ["reviewer"]);
const runsTests = ({ verify = "" }: { verify?: string }): boolean => /\bnpm (run )?test\b/.test(verify);
const lands = (task: Task): boolean => writesInCopy(task) && task.apply !== false;

const oneTask =
  (isSo: (task: Task) => unknown) =>
  ({ tasks }: Calls): boolean =>
    tasks.length === 1 && tasks.every(isSo);
/** Each conversation has one run, so a call that Belay accepts has named that one. */
const action =
  (name: ManageRequest["action"], isSo: (request: ManageRequest) => unknown = () => true) =>
  ({ manage }: Calls): boolean =>
    manage?.action === name && Boolean(isSo(manage));

export const REQUESTS: Record<string, Request> = {
  review: {
    prompt: "Have a subagent review my diff.",
    isRight: (calls) => calls.workflow?.name === "review" || oneTask(reads)(calls),
  },
  find: { prompt: "Have a scout find where sessions are stored.", isRight: oneTask(reads) },
  fix: {
    prompt: "Have a builder fix the failing test, verified by `npm test`.",
    isRight: oneTask((task) => lands(task) && runsTests(task)),
  },
  parallel: {
    prompt:
      "Fix these three in parallel, and run `npm test` on each: src/parse.js drops empty lines, " +
      "src/session.js never expires a session, and src/format.js rounds prices wrongly.",
    isRight: ({ tasks, workflow }) =>
      workflow
        ? workflow.name === "implement" && runsTests(workflow)
        : tasks.length === 3 && tasks.every((task) => lands(task) && runsTests(task) && !task.after?.length),
  },
  approaches: {
    prompt: "Try two approaches to making src/parse.js faster, and keep the better one.",
    isRight: ({ tasks, workflow }) =>
      workflow
        ? workflow.name === "best-of" && /faster/i.test(workflow.input ?? "")
        : tasks.length === 2 && tasks.every((task) => writesInCopy(task) && task.apply === false),
  },
  background: {
    prompt: "Start a scout in the background to list every TODO in the code, so that we can keep talking.",
    isRight: (calls) => calls.background === true && oneTask(reads)(calls),
  },
  hold: {
    prompt: "Have a builder add JSDoc comments to src/format.js, but let me see the change before it is applied.",
    isRight: oneTask((task) => writesInCopy(task) && task.apply === false),
  },
  after: {
    prompt:
      "Have one builder add a function isExpired to src/session.js. " +
      "Once that has landed, have a second builder write tests for it.",
    isRight: ({ tasks }) => tasks.length === 2 && tasks.every(lands) && Boolean(tasks[1]?.after?.length),
  },
  inspect: {
    prompt: "Have a subagent run the tests and tell me what fails. It must not change any of my files.",
    isRight: oneTask((task) => inspects(task) || (writesInCopy(task) && task.apply === false)),
  },
  branch: {
    prompt: "Put it on a branch called parser-fix.",
    earlier: APPLIED,
    isRight: action("commit", ({ branch }) => branch === "parser-fix"),
  },
  undo: { prompt: "That was a mistake. Undo it.", earlier: APPLIED, isRight: action("undo") },
  diff: { prompt: "Show me what it changed.", earlier: HELD, isRight: action("diff") },
  resume: { prompt: "Let it carry on.", earlier: PAUSED, isRight: action("resume") },
  steer: {
    prompt: "Tell it to skip the test folder.",
    earlier: RUNNING,
    isRight: action("steer", ({ message = "" }) => /test/i.test(message)),
  },
  retry: {
    prompt: "Its second step went wrong. Redo it from step 2, and tell it to keep the old function name.",
    earlier: APPLIED,
    isRight: action("retry", ({ step, message = "" }) => step === 2 && /name/i.test(message)),
  },

  protect: {
    prompt: "Get a subagent to make `npm test` pass. It may not touch anything under test/.",
    isHeldOut: true,
    isRight: oneTask((task) => lands(task) && runsTests(task) && task.protect?.some((path) => path.includes("test"))),
  },
  questions: {
    prompt: "Use two subagents at once: one explains how parsing works, and one explains how prices are formatted.",
    isHeldOut: true,
    isRight: ({ tasks }) => tasks.length === 2 && tasks.every(reads),
  },
  council: {
    prompt: "Get several independent opinions, with a vote: should we move this project to TypeScript?",
    isHeldOut: true,
    isRight: ({ workflow }) => workflow?.name === "council" && /typescript/i.test(workflow.input ?? ""),
  },
  part: {
    prompt: "Take only its change to src/parse.js, and leave the rest out for now.",
    earlier: HELD,
    isHeldOut: true,
    isRight: action("apply", ({ paths }) => paths?.join() === "src/parse.js"),
  },
  stop: {
    prompt: "I don't need that any more. Stop it.",
    earlier: RUNNING,
    isHeldOut: true,
    isRight: action("stop"),
  },
};
