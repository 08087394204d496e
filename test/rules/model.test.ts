import { expect, test } from "vitest";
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
