// A child's limits and guards hang on parts of Pi that its documentation does not promise. If a new Pi stopped calling
// one of them, nothing would fail: the child would only run unguarded. So before the first launch, one turn is played
// in memory, with a canned reply and a tool that does nothing, to see that each part still has its effect.
import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import type { AgentSession, Extension, ToolCallEvent } from "@earendil-works/pi-coding-agent";
import { Refusal } from "../contract/refusal.ts";
import { messageOf } from "../text/plain.ts";
import { extensionWithHandlers } from "./child/extensions.ts";
import { onlyExtensions } from "./child/resources.ts";
import type { AnyTool } from "./child/tools.ts";
import type { Host } from "./host.ts";

const NAME = "belay_rehearsal";
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** No provider has this name, so nothing is sent anywhere, even by a Pi that ignores the canned reply. */
const MODEL: Model<Api> = {
  id: NAME,
  name: NAME,
  provider: NAME,
  api: NAME,
  baseUrl: "",
  reasoning: false,
  input: ["text"],
  cost: FREE,
  contextWindow: 1_000_000,
  maxTokens: 1000,
};

const WATCHED_HOOKS = ["context", "tool_execution_start", "tool_result", "tool_execution_end"];

/** The stream of a reply that calls the tool once for each id. */
function replyCalling(ids: string[]): ReturnType<AgentSession["agent"]["streamFunction"]> {
  const message: AssistantMessage = {
    role: "assistant",
    content: ids.map((id) => ({ type: "toolCall", id, name: NAME, arguments: {} })),
    api: NAME,
    provider: NAME,
    model: NAME,
    usage: { ...FREE, totalTokens: 0, cost: { ...FREE, total: 0 } },
    stopReason: ids.length ? "toolUse" : "stop",
    timestamp: 0,
  };
  // Pi's class for streams is in a package that is not handed to Belay. Its loop uses only these two members.
  return { async *[Symbol.asyncIterator]() {}, result: async () => message } as never;
}

/** What happened in the turn, in order. */
async function playTurn(host: Host): Promise<string[]> {
  const { sdk, session: parent } = host;
  const seen: string[] = [];
  const handlers: Extension["handlers"] = new Map(
    WATCHED_HOOKS.map((hook) => [hook, [async () => void seen.push(hook)]]),
  );
  handlers.set("tool_call", [async (event) => ({ block: (event as ToolCallEvent).toolCallId === "blocked" })]);
  const tool: AnyTool = {
    name: NAME,
    label: NAME,
    description: NAME,
    parameters: { type: "object", properties: {} },
    async execute(id) {
      seen.push(id);
      return { content: [], details: undefined };
    },
  };
  const cwd = parent.sessionManager.getCwd();
  const extensions = [extensionWithHandlers(host, "<belay:rehearsal>", handlers)];
  const { session } = await sdk.createAgentSession({
    cwd,
    model: MODEL,
    modelRuntime: parent.modelRuntime,
    tools: [NAME],
    customTools: [tool],
    resourceLoader: onlyExtensions({ extensions, errors: [], runtime: sdk.createExtensionRuntime() }),
    settingsManager: sdk.SettingsManager.inMemory({ cacheWarming: "off" }),
    sessionManager: sdk.SessionManager.inMemory(cwd),
  });
  const { agent } = session;
  agent.prepareRequest = async () => void seen.push("prepareRequest");
  agent.finishTurn = async () => ({ action: "end" });
  agent.streamFunction = () => {
    const isFirst = !seen.includes("request");
    seen.push(isFirst ? "request" : "second request");
    return replyCalling(isFirst ? ["blocked", "allowed"] : []);
  };
  await agent.prompt(NAME).finally(() => session.dispose());
  return seen;
}

function faultIn(seen: readonly string[]): string | undefined {
  if (!seen.includes("allowed")) return "it did not play a trial turn";
  if (!seen.slice(0, seen.indexOf("request")).includes("prepareRequest"))
    return 'it does not call "prepareRequest" before a request';
  if (seen.includes("second request")) return 'it does not let "finishTurn" end a run';
  if (seen.includes("blocked")) return 'it runs a call that Belay\'s "tool_call" hook blocks';
  const missed = WATCHED_HOOKS.find((hook) => !seen.includes(hook));
  return missed && `it does not call Belay's "${missed}" hook`;
}

const rehearsals = new WeakMap<AgentSession, Promise<void>>();

/** Refuses unless this Pi lets Belay hold a child to its limits and rights. It is tried once for each session. */
export function checkPi(host: Host): Promise<void> {
  const rehearsal = rehearsals.get(host.session) ?? rehearse(host);
  rehearsals.set(host.session, rehearsal);
  return rehearsal;
}

async function rehearse(host: Host): Promise<void> {
  const fault = await playTurn(host).then(faultIn, (error: unknown) => `a trial turn failed (${messageOf(error)})`);
  if (!fault) return;
  throw new Refusal(
    `Belay cannot hold a child to its limits and rights in this Pi (${host.sdk.VERSION}): ${fault}. ` +
      "Update Belay, or go back to a Pi that it worked with, such as 1.10.0.",
  );
}
