// OpenAI's Responses API. A reply's text may start with "COMMENTARY: " and a line, which is sent as a message of its own.
import { randomUUID } from "node:crypto";
import type { Wire } from "../../../src/testing/wire.ts";
import { demand, event } from "./shared.ts";

const textOf = (content): string =>
  typeof content === "string" ? content : (content ?? []).map(({ text = "" }) => text).join("");

function check({ input, tools = [], prompt_cache_key: key = "" }) {
  const idsOf = (wanted: string) => input.flatMap(({ type, call_id: id }) => (type === wanted ? id : [])).sort();
  demand(key.length <= 64, "Invalid 'prompt_cache_key': string too long.");
  demand(
    String(idsOf("function_call")) === String(idsOf("function_call_output")),
    "No tool output found for function call.",
  );
  demand(
    idsOf("function_call").every((id) => id.length <= 64),
    "Invalid 'call_id': string too long.",
  );
  demand(
    tools.every(({ name }) => /^[\w-]+$/.test(name)),
    "Invalid 'tools.name': string does not match pattern.",
  );
  const ids = input.flatMap(({ id }) => id ?? []);
  demand(new Set(ids).size === ids.length, "Duplicate item found with id.");
  for (const [at, { type, id, encrypted_content: secret }] of input.entries()) {
    demand(
      type !== "function_call" || !id || id.startsWith("fc"),
      "Invalid 'id'. Expected an ID that begins with 'fc'.",
    );
    if (type !== "reasoning") continue;
    demand(secret === "openai-secret", "The encrypted content could not be verified.");
    demand(
      input[at + 1]?.type === "function_call" || input[at + 1]?.role === "assistant",
      "Item of type 'reasoning' was provided without its required following item.",
    );
  }
}

export const responses: Wire = {
  serves: (path) => path.endsWith("/responses"),
  read(body) {
    check(body);
    const messages = [];
    const system = [];
    for (const { type, role, content, name, arguments: args, output } of body.input) {
      const isReply = role === "assistant" || type === "function_call";
      if (role === "system" || role === "developer") system.push(textOf(content));
      else if (role === "user" || type === "function_call_output")
        messages.push({ role: role ?? "tool", text: textOf(content ?? output), calls: [] });
      if (!isReply) continue;
      if (messages.at(-1)?.role !== "assistant") messages.push({ role: "assistant", text: "", calls: [] });
      if (role) messages.at(-1).text += textOf(content);
      else messages.at(-1).calls.push({ name, args: JSON.parse(args) });
    }
    return {
      model: body.model,
      system: system.join("\n"),
      messages,
      tools: (body.tools ?? []).map(({ name }) => name),
    };
  },
  events({ text: whole = "", calls, tokens: { input, output, cached = 0 }, cutOff }) {
    const id = (kind: string) => `${kind}_${randomUUID().slice(0, 8)}`;
    const [, commentary, text] = /^(?:COMMENTARY: (.*?)\n)?(.*)$/s.exec(whole);
    const message = (text: string, phase: string) =>
      text
        ? [
            {
              type: "message",
              id: id("msg"),
              role: "assistant",
              phase,
              content: [{ type: "output_text", text, annotations: [] }],
            },
          ]
        : [];
    const items = [
      { type: "reasoning", id: id("rs"), summary: [], encrypted_content: "openai-secret" },
      ...message(commentary, "commentary"),
      ...message(text, calls.length ? "commentary" : "final_answer"),
      ...calls.map(({ name, args }) => ({
        type: "function_call",
        id: id("fc"),
        call_id: id("call"),
        name,
        arguments: JSON.stringify(args),
      })),
    ];
    const usage = {
      input_tokens: input,
      input_tokens_details: { cached_tokens: cached },
      output_tokens: output,
      total_tokens: input + output,
    };
    const status = cutOff ? "incomplete" : "completed";
    const response = {
      id: id("resp"),
      status,
      usage,
      output: items,
      incomplete_details: cutOff && { reason: "max_output_tokens" },
    };
    return [
      event("response.created", { response: { id: response.id } }),
      ...items.flatMap((item, index) => [
        event("response.output_item.added", { output_index: index, item }),
        event("response.output_item.done", { output_index: index, item }),
      ]),
      event(`response.${status}`, { response }),
    ];
  },
};
