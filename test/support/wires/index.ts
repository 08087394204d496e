// The scripted model as each of the large providers, under the names of real models in Pi's own catalogue.
import type { ModelRequest, ScriptedModel } from "../../../src/testing/index.ts";
import { anthropic } from "./anthropic.ts";
import { gemini } from "./gemini.ts";
import { responses } from "./responses.ts";

export const WIRES = [anthropic, responses, gemini];

export const MODELS = {
  "Anthropic Messages": "anthropic/claude-sonnet-4-6",
  "OpenAI Responses": "openai/gpt-5.5",
  Gemini: "google/gemini-3.5-flash",
  "chat completions": "scripted/scripted",
};

/** A `models.json` that sends all of them to the scripted model. */
export function modelsJson(model: ScriptedModel) {
  const at = (baseUrl: string) => ({ baseUrl, apiKey: "scripted-key" });
  const others = { anthropic: at(model.url.replace(/\/v1$/, "")), openai: at(model.url), google: at(model.url) };
  return JSON.stringify({ providers: { scripted: model.provider(), ...others } });
}

/** A request in the order in which providers cache it: tools, prompt, messages. Where a mark for the cache stands is no part of it. */
function cachedText({ body }: ModelRequest) {
  const parts = [body.tools, body.system ?? body.systemInstruction, body.messages ?? body.input ?? body.contents];
  return JSON.stringify(parts, (key, value) => {
    if (key === "content" && typeof value === "string") return [{ type: "text", text: value }];
    return key === "cache_control" ? undefined : value;
  });
}

/** How much of the `earlier` request the `later` one starts with, from 0 to 1. */
export function sharedPrefix(earlier: ModelRequest, later: ModelRequest) {
  const [first, second] = [cachedText(earlier), cachedText(later)];
  let length = 0;
  while (length < first.length && first[length] === second[length]) length++;
  return length / first.length;
}
