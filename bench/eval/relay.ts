// Passes a request of the throwaway Pi on to one of the user's models, so that the two share no file or variable.
import type { AssistantMessage, Message, Tool, ToolCall } from "@earendil-works/pi-ai";
import { createAgentSessionServices, resolveCliModel } from "@earendil-works/pi-coding-agent";
import type { ModelRequest, Reply } from "../../src/testing/index.ts";

export type Relay = (request: ModelRequest) => Promise<Reply>;

const NOTHING = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const SCRIPTED = {
  role: "assistant",
  api: "openai-completions",
  provider: "scripted",
  model: "scripted",
  usage: { ...NOTHING, totalTokens: 0, cost: { ...NOTHING, total: 0 } },
  stopReason: "stop",
  timestamp: 0,
} satisfies Partial<AssistantMessage>;

function messagesOf(request: ModelRequest): Message[] {
  const unanswered: ToolCall[] = [];
  return request.messages.map(({ role, text, calls }, index): Message => {
    const content = text ? [{ type: "text" as const, text }] : [];
    const answered = role === "tool" && unanswered.shift();
    if (answered) {
      const { id: toolCallId, name: toolName } = answered;
      return { role: "toolResult", toolCallId, toolName, content, isError: false, timestamp: 0 };
    }
    if (role !== "assistant") return { role: "user", content, timestamp: 0 };
    const made = calls.map(
      ({ name, args }, at) => ({ type: "toolCall", id: `call_${index}_${at}`, name, arguments: args }) as ToolCall,
    );
    unanswered.push(...made);
    return { ...SCRIPTED, content: [...content, ...made] };
  });
}

/** `pattern` is as for Pi's `--model`. Providers from the user's extensions count, and `cwd` should be an empty folder. */
export async function relayTo(pattern: string, cwd: string): Promise<{ name: string; relay: Relay }> {
  const { modelRuntime } = await createAgentSessionServices({ cwd });
  const { model, thinkingLevel, error, warning } = resolveCliModel({ cliModel: pattern, modelRuntime });
  if (!model || warning) throw new Error(error ?? warning);
  const name = `${model.provider}/${model.id}`;
  const reasoning = thinkingLevel === "off" ? undefined : thinkingLevel;
  const relay: Relay = async (request) => {
    const tools = (request.body.tools as { function: Tool }[]).map(
      ({ function: { name, description, parameters } }) => ({ name, description, parameters }),
    );
    const context = { systemPrompt: request.system, messages: messagesOf(request), tools };
    const { content, stopReason, errorMessage } = await modelRuntime.completeSimple(model, context, { reasoning });
    if (stopReason === "error") return { error: { status: 502, message: errorMessage ?? "The request failed." } };
    return {
      text: content.map((part) => (part.type === "text" ? part.text : "")).join(""),
      calls: content.flatMap((part) => (part.type === "toolCall" ? [{ name: part.name, args: part.arguments }] : [])),
    };
  };
  return { name, relay };
}
