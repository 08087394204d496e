// Anthropic's Messages API.
import { randomUUID } from "node:crypto";
import type { Wire } from "../../../src/testing/wire.ts";
import { demand, event } from "./shared.ts";

const blocksOf = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const textOf = (content): string =>
  blocksOf(content)
    .map(({ text = "" }) => text)
    .join("");

function check({ messages, system, tools = [], max_tokens: maxTokens }) {
  const blocks = messages.flatMap(({ content }) => blocksOf(content));
  demand(maxTokens > 0, "max_tokens: Field required");
  demand(messages[0]?.role === "user", 'messages: first message must use the "user" role');
  demand(messages.at(-1).role !== "assistant", "This model does not support assistant message prefill.");
  demand(
    messages.every(({ content }) => blocksOf(content).length),
    "all messages must have non-empty content",
  );
  demand(
    [...blocks, ...blocksOf(system)].every(({ type, text }) => type !== "text" || text.trim()),
    "text content blocks must contain non-whitespace text",
  );
  demand(
    [...blocks, ...blocksOf(system), ...tools].filter((block) => block.cache_control).length <= 4,
    "A maximum of 4 blocks with cache_control may be provided.",
  );
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, "tools: Tool names must be unique.");
  demand(
    tools.every((tool) => tool.input_schema?.type === "object"),
    "tools: input_schema.type: Input should be 'object'",
  );
  demand(
    blocks.every(({ type, signature }) => type !== "thinking" || signature === "anthropic-signature"),
    "Invalid `signature` in `thinking` block",
  );
  const uses = blocks.filter(({ type }) => type === "tool_use").map(({ id }) => id);
  demand(
    uses.every((id) => /^[\w-]+$/.test(id)),
    "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
  );
  demand(new Set(uses).size === uses.length, "`tool_use` ids must be unique");
  for (let at = 0; at <= messages.length; at++) {
    const asked = blocksOf(messages[at - 1]?.content).flatMap(({ type, id }) => (type === "tool_use" ? id : []));
    const answered = blocksOf(messages[at]?.content).flatMap((block) => block.tool_use_id ?? []);
    demand(
      String(asked.sort()) === String(answered.sort()),
      "Each `tool_use` block must have a `tool_result` block in the next message, and no other may be there.",
    );
  }
}

export const anthropic: Wire = {
  serves: (path) => path.includes("/messages"),
  read(body) {
    check(body);
    const messagesOf = ({ role, content }) => {
      const blocks = blocksOf(content);
      const calls = blocks.flatMap(({ type, name, input: args }) => (type === "tool_use" ? { name, args } : []));
      if (role === "assistant") return [{ role, text: textOf(content), calls }];
      return blocks.map((block) => ({
        role: block.tool_use_id ? "tool" : role,
        text: block.text ?? textOf(block.content),
        calls,
      }));
    };
    const tools = (body.tools ?? []).map(({ name }) => name);
    return { model: body.model, system: textOf(body.system), messages: body.messages.flatMap(messagesOf), tools };
  },
  events({ text, calls, tokens: { input, output, cached = 0 }, cutOff }) {
    const blocks = [
      [
        { type: "thinking", thinking: "" },
        { type: "thinking_delta", thinking: "Hm." },
        { type: "signature_delta", signature: "anthropic-signature" },
      ],
      ...(text
        ? [
            [
              { type: "text", text: "" },
              { type: "text_delta", text },
            ],
          ]
        : []),
      ...calls.map(({ name, args }) => [
        { type: "tool_use", id: `toolu_${randomUUID().slice(0, 8)}`, name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(args) },
      ]),
    ];
    const usage = { input_tokens: input - cached, cache_read_input_tokens: cached, output_tokens: output };
    return [
      event("message_start", { message: { id: `msg_${randomUUID()}`, role: "assistant", content: [], usage } }),
      ...blocks.flatMap(([start, ...deltas], index) => [
        event("content_block_start", { index, content_block: start }),
        ...deltas.map((delta) => event("content_block_delta", { index, delta })),
        event("content_block_stop", { index }),
      ]),
      event("message_delta", {
        delta: { stop_reason: cutOff ? "max_tokens" : calls.length ? "tool_use" : "end_turn" },
        usage,
      }),
      event("message_stop", {}),
    ];
  },
};
