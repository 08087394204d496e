import { expect, test } from "vitest";
import { MODELS } from "../../node_modules/@earendil-works/pi-ai/dist/models.generated.js";
import { chooseModel } from "../../src/rules/rights/model.ts";

const KNOWN = [
  "far/big-2",
  "home/small",
  "home/big-2",
  "home/big-10",
  "far/tiny",
  "paid/huge",
  "paid/rare",
  "lab/rare",
];
const catalog = {
  current: "home/small",
  known: () => KNOWN,
  hasCredentials: (model: string) => /^(home|far)\//.test(model),
};

test.for([
  [undefined, { model: "home/small" }],
  ["Inherit", { model: "home/small" }],
  ["FAR/big-2", { model: "far/big-2" }],
  ["big-2", { model: "home/big-2" }],
  ["big", { model: "home/big-10" }],
  ["tiny:high", { model: "far/tiny", thinking: "high" }],
] as const)("the model %s is %j", ([name, chosen]) => {
  expect(chooseModel(name, catalog)).toEqual(chosen);
});

test.for([
  ["huge", "Log in to paid"],
  ["rare", "offered by no provider that has credentials"],
  ["home/big", "not a model that Pi knows"],
])("the model %s is refused", ([name, why]) => {
  expect(() => chooseModel(name, catalog)).toThrow(why);
});

test("the parent's model is refused when it has no credentials", () => {
  expect(() => chooseModel(undefined, { ...catalog, current: "paid/huge" })).toThrow("no model with credentials");
});

// Pi's own catalogue, at the version that the tests run.
test.for([
  ["openrouter/anthropic/claude-opus-4.8", "sonnet", "openrouter/anthropic/claude-sonnet-5.5"],
  ["amazon-bedrock/eu.anthropic.claude-opus-5", "sonnet", "amazon-bedrock/eu.anthropic.claude-sonnet-5-5"],
  ["amazon-bedrock/in.anthropic.claude-opus-5", "sonnet", "amazon-bedrock/in.anthropic.claude-sonnet-5"],
  ["google/gemini-2.5-pro", "flash", "google/gemini-3.8-flash"],
  ["google/gemini-2.5-flash", "pro", "google/gemini-3.1-pro-preview"],
  ["google/gemini-2.5-pro", "lite", "google/gemini-3.5-flash-lite"],
  ["openai/gpt-5.5", "sol", "openai/gpt-6.2-sol"],
  ["anthropic/claude-opus-5", "haiku", "anthropic/claude-haiku-5-5"],
])("under %s, %s is %s", ([current, alias, model]) => {
  const provider = current.split("/")[0];
  const known = () => Object.keys(MODELS[provider]).map((id) => `${provider}/${id}`);

  expect(chooseModel(alias, { current, known, hasCredentials: () => true })).toEqual({ model });
});
