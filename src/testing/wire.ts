// OpenAI's chat completions format, which Pi speaks to any compatible server.
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { ModelRequest, Reply } from "./replies.ts";

interface WireRequest extends Record<string, unknown> {
  model: string;
  messages: {
    role: string;
    content?: string | { text?: string }[] | null;
    tool_calls?: { function: { name: string; arguments: string } }[];
  }[];
  tools?: { function: { name: string } }[];
}

export async function readRequest(incoming: IncomingMessage): Promise<ModelRequest> {
  const body = (await json(incoming)) as WireRequest;
  const all = body.messages.map(({ role, content, tool_calls: calls = [] }) => ({
    role,
    text: typeof content === "string" ? content : (content ?? []).map(({ text = "" }) => text).join(""),
    calls: calls.map((call) => ({ name: call.function.name, args: JSON.parse(call.function.arguments) })),
  }));
  const isSystem = ({ role }: { role: string }): boolean => role === "system" || role === "developer";
  return {
    at: performance.now(),
    model: body.model,
    system: all
      .filter(isSystem)
      .map(({ text }) => text)
      .join("\n"),
    messages: all.filter((message) => !isSystem(message)),
    tools: (body.tools ?? []).map((tool) => tool.function.name),
    headers: incoming.headers,
    body,
  };
}

export function writeReply(response: ServerResponse, reply: Reply): void {
  const { text, calls = [], error, tokens = { input: 100, output: 10 } } = reply;
  if (error) {
    response
      .writeHead(error.status, { "content-type": "application/json" })
      .end(JSON.stringify({ error: { message: error.message } }));
    return;
  }
  if (reply.silent && text === undefined) return;
  response.writeHead(200, { "content-type": "text/event-stream" });
  const chunk = (delta: object, finish: string | null = null, usage?: object): string =>
    `data: ${JSON.stringify({ id: "scripted", object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason: finish }], usage })}\n\n`;
  const toolCalls = calls.map(({ name, args }, index) => ({
    index,
    id: `call_${randomUUID().slice(0, 8)}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  const first = chunk({ role: "assistant", content: text, tool_calls: calls.length ? toolCalls : undefined });
  if (reply.silent) {
    response.write(first);
    return;
  }
  const usage = {
    prompt_tokens: tokens.input,
    completion_tokens: tokens.output,
    total_tokens: tokens.input + tokens.output,
  };
  response.end(
    `${first}${chunk({}, reply.cutOff ? "length" : calls.length ? "tool_calls" : "stop", usage)}data: [DONE]\n\n`,
  );
}
