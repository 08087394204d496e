// Makes one request of a real Pi, and scores the first call of the parent's model.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { until } from "../../soak/until.ts";
import { readManageCall } from "../../src/contract/manage.ts";
import { readDelegateCall } from "../../src/contract/task.ts";
import { readWorkflowRequest } from "../../src/contract/workflow.ts";
import { call, type ModelRequest, type Reply, say, silence } from "../../src/testing/index.ts";
import type { Stage } from "../stage.ts";
import { type Earlier, resetProject } from "./project.ts";
import type { Relay } from "./relay.ts";
import type { Calls, Request } from "./requests.ts";

/** Pi's prompt tells a model to read a skill before it acts, so that many replies of only `read` do not count. */
const MOST_READS = 3;
/** A refusal comes at once. A call that is still going after this long, as `wait` is, has been accepted. */
const REFUSAL_MS = 10_000;

export interface Score {
  verdict: "right" | "wrong" | "refused" | "another tool" | "no call" | "no reply";
  reply: Reply;
  refusal?: string;
}

interface PiEvent {
  type: string;
  isError?: boolean;
  result?: { content: { text: string }[] };
}

function startPi(stage: Stage) {
  const pi = stage.startPi("--mode", "rpc", "--no-session");
  const ended = once(pi, "exit");
  const events: PiEvent[] = [];
  pi.stderr.pipe(process.stderr);
  createInterface(pi.stdout).on("line", (line) => events.push(JSON.parse(line)));
  return {
    events,
    prompt: (message: string) => pi.stdin.write(`${JSON.stringify({ type: "prompt", message })}\n`),
    end() {
      pi.kill();
      return ended;
    },
  };
}

type Pi = ReturnType<typeof startPi>;

async function playEarlier({ model }: Stage, pi: Pi, { prompt, task, background, child, answer }: Earlier) {
  model.on(prompt, call("belay_delegate", { tasks: [task], background }), say(answer));
  const requests = model.on(task.task, ...child);
  pi.prompt(prompt);
  await until("the first turn had ended", () => requests.length > 0 && pi.events.some(isSettled));
}

const isSettled = ({ type }: PiEvent): boolean => type === "agent_settled";

/** Asks until the model does more than read. Pi is kept waiting for that reply, and `release` lets it have it. */
function firstReply({ model }: Stage, pi: Pi, prompt: string, relay: Relay) {
  const first = Promise.withResolvers<Reply>();
  const released = Promise.withResolvers<Reply>();
  let reads = 0;
  const ask = async (request: ModelRequest): Promise<Reply> => {
    const reply = await relay(request);
    if (reply.calls?.length && reply.calls.every(({ name }) => name === "read") && reads++ < MOST_READS) return reply;
    first.resolve(reply);
    return released.promise;
  };
  model.on(prompt, (request) =>
    ask(request).catch((error) => {
      first.reject(error);
      return silence();
    }),
  );
  pi.prompt(prompt);
  return { first: first.promise, release: released.resolve };
}

/** Lets Pi make the calls. No child gets a reply, so no command that the model chose as `verify` is run. */
async function refusalOf({ model }: Stage, pi: Pi, reply: Reply, release: (reply: Reply) => void) {
  const requests = model.on(/^/, silence());
  const [from, end] = [pi.events.length, performance.now() + REFUSAL_MS];
  const results = (): PiEvent[] => pi.events.slice(from).filter(({ type }) => type === "tool_execution_end");
  const hasChildAsked = (): boolean => requests.some(({ messages }) => messages.at(-1)?.role === "user");
  release(reply);
  await until("the call", () => results().length === reply.calls?.length || hasChildAsked() || performance.now() > end);
  return results().find(({ isError }) => isError)?.result?.content[0]?.text;
}

function readCalls({ calls = [] }: Reply): Calls {
  const argsOf = (tool: string): unknown[] => calls.filter(({ name }) => name === tool).map(({ args }) => args);
  const batches = argsOf("belay_delegate").map(readDelegateCall);
  return {
    tasks: batches.flatMap(({ tasks }) => tasks),
    background: batches[0]?.background,
    manage: argsOf("belay_manage").map(readManageCall)[0],
    workflow: argsOf("belay_workflow").map(readWorkflowRequest)[0],
  };
}

export async function play(stage: Stage, relay: Relay, { prompt, earlier, isRight }: Request): Promise<Score> {
  resetProject(stage);
  const pi = startPi(stage);
  try {
    if (earlier) await playEarlier(stage, pi, earlier);
    const { first, release } = firstReply(stage, pi, prompt, relay);
    const reply = await first;
    // Some servers answer with an error when their model writes a call that they cannot parse.
    if (reply.error) return { verdict: "no reply", reply, refusal: reply.error.message };
    if (!reply.calls?.length) return { verdict: "no call", reply };
    // Such a call is never made: it would run the model's command or edit on the user's machine.
    if (reply.calls.some(({ name }) => !name.startsWith("belay_"))) return { verdict: "another tool", reply };
    const refusal = await refusalOf(stage, pi, reply, release);
    if (refusal !== undefined) return { verdict: "refused", reply, refusal };
    return { verdict: isRight(readCalls(reply)) ? "right" : "wrong", reply };
  } finally {
    await pi.end();
  }
}
