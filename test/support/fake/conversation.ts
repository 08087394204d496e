import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { AssistantMessage, ToolCall } from "@earendil-works/pi-ai";
import type { SessionManager } from "@earendil-works/pi-coding-agent";
import { piSdk } from "./sdk.ts";

export interface Model {
  provider: string;
  id: string;
  baseUrl: string;
}

export interface ToolOutcome {
  result: { content: { type: "text"; text: string }[]; details?: unknown };
  isError: boolean;
}

const DOLLARS_A_TOKEN = 1e-6;
const STOP_REASONS = { stop: "stop", length: "length", tool_calls: "toolUse" };

export const textIn = (content): string =>
  typeof content === "string" ? content : content.map(({ text = "" }) => text).join("");
export const callsIn = ({ content }: AssistantMessage) => content.filter((part) => part.type === "toolCall");
export const failure = (text: string): ToolOutcome => ({
  result: { content: [{ type: "text", text }] },
  isError: true,
});
export const brokeOff = ({ stopReason }) => stopReason === "error" || stopReason === "aborted";

/** A tool's own result, or its error as a result. */
export async function outcomeOf(execute: () => Promise<ToolOutcome["result"]>): Promise<ToolOutcome> {
  try {
    const result = await execute();
    return { result, isError: "isError" in result && result.isError === true };
  } catch (error) {
    return failure(error.message);
  }
}

function onTheWire(message) {
  const calls = message.role === "assistant" ? callsIn(message) : [];
  return {
    role: message.role === "toolResult" ? "tool" : message.role,
    content: textIn(message.content),
    tool_calls: calls.map(({ name, arguments: args }) => ({ function: { name, arguments: JSON.stringify(args) } })),
  };
}

function usageOf({ prompt_tokens: input = 0, completion_tokens: output = 0 } = {}) {
  const [totalTokens, uncached] = [input + output, { cacheRead: 0, cacheWrite: 0 }];
  const cost = { input: input * DOLLARS_A_TOKEN, output: output * DOLLARS_A_TOKEN, ...uncached };
  return { input, output, ...uncached, totalTokens, cost: { ...cost, total: cost.input + cost.output } };
}

function replyIn(status: number, body: string) {
  if (status !== 200) return { stopReason: "error", errorMessage: `${status} ${JSON.parse(body).error.message}` };
  const [first, last] = body.match(/(?<=^data: )\{.*/gm).map((chunk) => JSON.parse(chunk));
  const { content: text, tool_calls: calls = [] } = first.choices[0].delta;
  return {
    content: [
      ...(text ? [{ type: "text", text }] : []),
      ...calls.map(({ id, function: call }) => ({
        type: "toolCall",
        id,
        name: call.name,
        arguments: JSON.parse(call.arguments),
      })),
    ],
    stopReason: STOP_REASONS[last.choices[0].finish_reason],
    usage: usageOf(last.usage),
  };
}

/** A talk with the scripted model, kept in a transcript that a real Pi can go on with. It never retries. */
export class Conversation {
  /** Of the last request. */
  response?: { status: number; headers: object };

  constructor(
    readonly transcript: SessionManager,
    readonly model: Model,
    private readonly setUp: { tools: readonly string[]; thinking: string },
  ) {}

  addUserMessage(text: string) {
    this.transcript.appendMessage({ role: "user", content: text, timestamp: Date.now() });
  }

  addResult({ id, name }: ToolCall, { result, isError }: ToolOutcome) {
    const { content, details } = result;
    const call = { toolCallId: id, toolName: name };
    this.transcript.appendMessage({ role: "toolResult", ...call, content, details, isError, timestamp: Date.now() });
  }

  /** Adds the model's next reply. An error or an abort is a reply too. */
  async ask(system: string, signal: AbortSignal, onBytes = () => {}): Promise<AssistantMessage> {
    const reply = await this.#fetch(system, signal, onBytes).catch((error) => ({
      stopReason: signal.aborted ? "aborted" : "error",
      errorMessage: error.message,
    }));
    const from = { api: "openai-completions", provider: this.model.provider, model: this.model.id };
    const message = { role: "assistant", content: [], usage: usageOf(), timestamp: Date.now(), ...from, ...reply };
    this.transcript.appendMessage(message as AssistantMessage);
    return message as AssistantMessage;
  }

  async #fetch(system: string, signal: AbortSignal, onBytes: () => void) {
    signal.throwIfAborted();
    const messages = piSdk
      .convertToLlm(this.transcript.buildSessionContext().messages)
      .filter((message) => message.role !== "system" && !brokeOff(message));
    const sent = request(`${this.model.baseUrl}/chat/completions`, { method: "POST", signal, agent: false });
    sent.end(
      JSON.stringify({
        model: this.model.id,
        reasoning_effort: this.setUp.thinking,
        messages: [{ role: "system", content: system }, ...messages.map(onTheWire)],
        tools: this.setUp.tools.map((name) => ({ function: { name } })),
      }),
    );
    // An abort during the reply is an error of the request too.
    sent.on("error", () => {});
    const [response] = (await once(sent, "response")) as [IncomingMessage];
    this.response = { status: response.statusCode, headers: response.headers };
    let body = "";
    for await (const chunk of response.setEncoding("utf8")) {
      onBytes();
      body += chunk;
    }
    return replyIn(response.statusCode, body);
  }
}
