// Google's Gemini API.
import type { Wire } from "../../../src/testing/wire.ts";
import { demand } from "./shared.ts";

const SIGNATURE = Buffer.from("gemini-signature").toString("base64");
/** What Google's documentation says to send for a call that another model made. */
const FOREIGN = /skip_thought_signature_validator|context_engineering_is_the_way_to_go/;

const textOf = (parts = []): string => parts.map(({ text = "", thought }) => (thought ? "" : text)).join("");

function check({ contents }) {
  const count = (turn, kind: string) => (turn?.parts ?? []).filter((part) => part[kind]).length;
  demand(
    contents.every(({ role, parts }) => ["user", "model"].includes(role) && parts?.length),
    "contents.parts must not be empty, and the role must be user or model.",
  );
  demand(contents.at(-1).role === "user", "Please ensure that the last turn is the user's.");
  for (let at = 0; at <= contents.length; at++) {
    demand(
      count(contents[at - 1], "functionCall") === count(contents[at], "functionResponse"),
      "Please ensure that the number of function response parts is equal to the number of function call parts.",
    );
    demand(
      !count(contents[at], "functionCall") || contents[at - 1]?.role === "user",
      "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
    );
  }
  // Only the calls since the user last spoke need their signatures.
  const since = contents.slice(contents.findLastIndex((turn) => turn.role === "user" && count(turn, "text")));
  for (const { thoughtSignature: given = "" } of since.flatMap(
    ({ parts }) => parts.find((part) => part.functionCall) ?? [],
  ))
    demand(given === SIGNATURE || FOREIGN.test(given), "Function call is missing a thought_signature.");
}

export const gemini: Wire = {
  serves: (path) => path.includes(":streamGenerateContent"),
  read(body, path) {
    check(body);
    const messagesOf = ({ role, parts }) => {
      const calls = parts.flatMap(({ functionCall: call }) => (call ? { name: call.name, args: call.args } : []));
      if (role === "model") return [{ role: "assistant", text: textOf(parts), calls }];
      return parts.map(({ text, functionResponse: result }) =>
        result ? { role: "tool", text: result.response.output ?? result.response.error, calls } : { role, text, calls },
      );
    };
    return {
      model: /models\/(.*):/.exec(path)[1],
      system: textOf(body.systemInstruction?.parts),
      messages: body.contents.flatMap(messagesOf),
      tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations.map(({ name }) => name)),
    };
  },
  events({ text, calls, tokens: { input, output, cached = 0 }, cutOff }) {
    const parts = [
      ...(text ? [{ text }] : []),
      ...calls.map((functionCall) => ({ functionCall, thoughtSignature: SIGNATURE })),
    ];
    const usageMetadata = {
      promptTokenCount: input,
      cachedContentTokenCount: cached,
      candidatesTokenCount: output,
      totalTokenCount: input + output,
    };
    return [
      { candidates: [{ content: { role: "model", parts } }] },
      { candidates: [{ finishReason: cutOff ? "MAX_TOKENS" : "STOP" }], usageMetadata },
    ].map((chunk) => `data: ${JSON.stringify(chunk)}`);
  },
};
