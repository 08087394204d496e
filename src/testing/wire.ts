// How a request and a reply look on the way to a provider and back.
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { ModelRequest, Reply } from "./replies.ts";

export type Read = Pick<ModelRequest, "model" | "system" | "messages" | "tools">;

export interface Wire {
  serves(path: string): boolean;
  /** Throws for a request that the real service would refuse. */
  read(body: Record<string, unknown>, path: string): Read;
  /** The events of the reply's stream. A silent reply sends only the first. */
  events(reply: Reply & Required<Pick<Reply, "calls" | "tokens">>): string[];
}

interface ChatRequest extends Record<string, unknown> {
  model: string;
  messages: {
    role: string;
    content?: string | { text?: string }[] | null;
    tool_calls?: { function: { name: string; arguments: string } }[];
  }[];
  tools?: { function: { name: string } }[];
}

function readChat(given: Record<string, unknown>): Read {
  const body = given as ChatRequest;
  const all = body.messages.map(({ role, content, tool_calls: calls = [] }) => ({
    role,
    text: typeof content === "string" ? content : (content ?? []).map(({ text = "" }) => text).join(""),
    calls: calls.map((call) => ({ name: call.function.name, args: JSON.parse(call.function.arguments) })),
  }));
  const isSystem = ({ role }: { role: string }): boolean => role === "system" || role === "developer";
  return {
    model: body.model,
    system: all
      .filter(isSystem)
      .map(({ text }) => text)
      .join("\n"),
    messages: all.filter((message) => !isSystem(message)),
    tools: (body.tools ?? []).map((tool) => tool.function.name),
  };
}

/** OpenAI's chat completions, which Pi speaks to any compatible server. */
export const CHAT: Wire = {
  serves: () => true,
  read: readChat,
  events({ text, calls, tokens, cutOff }) {
    const chunk = (delta: object, finish: string | null = null, usage?: object): string =>
      `data: ${JSON.stringify({ id: "scripted", object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason: finish }], usage })}`;
    const toolCalls = calls.map(({ name, args }, index) => ({
      index,
      id: `call_${randomUUID().slice(0, 8)}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    const usage = {
      prompt_tokens: tokens.input,
      prompt_tokens_details: { cached_tokens: tokens.cached ?? 0 },
      completion_tokens: tokens.output,
      total_tokens: tokens.input + tokens.output,
    };
    return [
      chunk({ role: "assistant", content: text, tool_calls: calls.length ? toolCalls : undefined }),
      chunk({}, cutOff ? "length" : calls.length ? "tool_calls" : "stop", usage),
      "data: [DONE]",
    ];
  },
};

export async function readRequest(wire: Wire, incoming: IncomingMessage): Promise<ModelRequest> {
  const body = (await json(incoming)) as Record<string, unknown>;
  return { at: performance.now(), ...wire.read(body, incoming.url ?? ""), headers: incoming.headers, body };
}

export function writeReply(wire: Wire, response: ServerResponse, reply: Reply): void {
  const { text, calls = [], error, tokens = { input: 100, output: 10 } } = reply;
  if (error) {
    response
      .writeHead(error.status, { "content-type": "application/json", ...error.headers })
      .end(JSON.stringify(error.body ?? { error: { message: error.message } }));
    return;
  }
  if (reply.silent && text === undefined) return;
  response.writeHead(200, { "content-type": "text/event-stream" });
  const events = wire.events({ ...reply, calls, tokens }).map((event) => `${event}\n\n`);
  if (reply.silent) response.write(events[0]);
  else response.end(events.join(""));
}
