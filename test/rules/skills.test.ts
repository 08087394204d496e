import { expect, test } from "vitest";
import { planSkills } from "../../src/rules/rights/skills.ts";

const [tidy, deploy, off] = ["tidy", "deploy", "off"].map((name) => ({ name, file: `/skills/${name}.md` }));
const catalog = {
  loaded: [tidy, deploy],
  find: (entry: string) => [tidy, deploy, off].filter(({ name, file }) => entry === name || entry === file),
};
const rules = (entries: string[]) => entries.map((entry) => ({ entry, file: "belay.json" }));
const plan = ({ task, agent, allow = [], deny = [] }: Record<string, string[]>) =>
  planSkills(task, agent, { allow: rules(allow), deny: rules(deny) }, catalog);

test.for<[Record<string, string[]>, (typeof tidy)[] | undefined]>([
  [{}, undefined],
  [{ task: [] }, []],
  [{ task: ["off"], agent: ["tidy"] }, [off]],
  [{ task: ["-tidy"] }, [deploy]],
  [{ agent: ["tidy"], allow: ["off"] }, [tidy]],
  [{ agent: ["-tidy"] }, [deploy]],
  [{ allow: ["off"] }, [tidy, deploy, off]],
  [{ allow: ["off"], deny: ["off"] }, [tidy, deploy]],
  [{ allow: ["off"], deny: ["tidy"] }, [deploy, off]],
  [{ deny: ["DEPLOY"] }, [tidy]],
  [{ agent: ["tidy", "deploy"], deny: [deploy.file] }, [tidy]],
])("the skills under %j", ([given, skills]) => {
  expect(plan(given)).toEqual({ files: skills?.map(({ file }) => file), notes: [] });
});

test("a task that names a denied or unknown skill is refused, and an agent that does gets a note", () => {
  expect(() => plan({ task: ["deploy"], deny: ["deploy"] })).toThrow('"deploy" is denied by belay.json');
  for (const task of [["tidi"], ["-tidi"]]) expect(() => plan({ task })).toThrow(/"tidi", which Pi cannot find.*tidy/);
  expect(plan({ agent: ["tidi"] })).toEqual({ files: [], notes: [expect.stringContaining("does not have: tidi")] });
});
