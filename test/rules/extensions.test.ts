import { expect, test } from "vitest";
import { type ProfileExtensions, planExtensions, toolDenials } from "../../src/rules/rights/extensions.ts";

const GUARD = {
  path: "/ext/guard/index.ts",
  names: ["/ext/guard/index.ts", "npm:pi-guard", "guard"],
  tools: ["check"],
};
const NOTES = { path: "/ext/notes.ts", names: ["/ext/notes.ts", "notes"], tools: ["jot"] };
const NOTHING = { load: [], withhold: [], drop: [], sources: [] };

const users = (...entries: string[]) => entries.map((entry) => ({ entry, file: "belay.json" }));
const projects = (entry: string) => [{ entry, file: ".pi/belay.json", fromProject: true }];
const plan = (profile: ProfileExtensions, { allow = [], deny = [] } = {}, discovers = true) =>
  planExtensions({ file: "agent.md", ...profile }, { allow, deny }, [GUARD, NOTES], discovers);

test.for([
  ["Guard", ["check"]],
  ["npm:pi-guard@2.0.0", ["check"]],
  ["/ext/guard/", ["check"]],
  ["/ext", ["check", "jot"]],
  ["/ext/gua", []],
  ["ext", []],
])("denying the extension %s denies the tools %j", ([entry, tools]) => {
  expect(toolDenials(users(entry), [GUARD, NOTES]).map(({ entry }) => entry)).toEqual(tools);
});

test("only the user's denial lifts an extension's permission hooks, and every denial wins over a grant", () => {
  const withheld = { ...NOTHING, withhold: [GUARD.path] };
  const allow = users("guard");

  expect(plan({}, { allow })).toEqual({ ...NOTHING, load: [GUARD.path] });
  expect(plan({}, { allow, deny: users("guard") })).toEqual({ ...withheld, drop: [GUARD.path] });
  expect(plan({}, { allow, deny: projects("guard") })).toEqual(withheld);
  expect(plan({ excludeExtensions: ["guard"] }, { allow })).toEqual(withheld);
  expect(plan({ extensions: ["notes"] })).toEqual({ ...withheld, load: [NOTES.path] });
});

test("a source that the parent has not loaded goes to the child, unless it is denied or is Belay", () => {
  const sources = (deny, extensions = ["npm:extra@1"]) => plan({ extensions }, { deny }).sources;

  expect(sources([])).toEqual(["npm:extra@1"]);
  expect([sources(users("extra")), sources(projects("extra")), sources([], ["npm:pi-belay"])]).toEqual([[], [], []]);
});

test("an extension that only the user's policy loads cannot be withheld by an agent or a project", () => {
  const allow = users("npm:extra");

  expect(() => plan({ excludeExtensions: ["extra"] }, { allow })).toThrow("agent.md withholds it");
  expect(() => plan({}, { allow, deny: projects("extra") })).toThrow(".pi/belay.json withholds it");
  expect(plan({}, { allow, deny: users("extra") })).toEqual(NOTHING);
});

test("an unknown name is refused, unless the parent was started without its extensions", () => {
  expect(() => plan({}, { allow: users("gaurd") })).toThrow(/"gaurd", which Pi has not loaded.*guard/);
  expect(plan({}, { allow: users("gaurd") }, false)).toEqual(NOTHING);
});
