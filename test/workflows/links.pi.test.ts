import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { delegate, test } from "../support/world.ts";

const loopBeside = (file: string) => ["one", "two"].map((name) => symlinkSync(".", join(dirname(file), name)));

test("links that loop hold up no search for chains, workflows, agents, skills or artifacts", async ({
  world,
  repo,
}) => {
  const chain = "---\nname: looped\ndescription: A chain\n---\n## scout\n\nLook.\n";
  const agent = '---\nname: maker\ndescription: Makes\nevidence:\n  artifacts: ["out/**/*.log"]\n---\nMake.\n';
  for (const file of [
    repo.write(".pi/chains/deep/a.chain.md", chain),
    repo.write(".pi/chains/README", ""),
    repo.write(".pi/workflows/README", ""),
    repo.write("out/README", ""),
    repo.write("skills/README", ""),
    world.agent.write("chains/README", ""),
    world.agent.write("agents/maker.md", agent),
  ])
    loopBeside(file);
  world.agent.write(
    "settings.json",
    JSON.stringify({ ...JSON.parse(world.agent.read("settings.json")), defaultProjectTrust: "always" }),
  );

  const { workflows } = (await world.belay("workflow", "ls", "--json")).json;
  expect(workflows.find(({ name }) => name === "looped").file).toBe(repo.path(".pi/chains/deep/a.chain.md"));

  repo.write("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up\n---\nTidy.\n");
  const { task, requests } = world.script(write("out/a.txt"), say("Done."));
  const [{ text }] = (await world.pi([delegate({ task, agent: "maker", skills: ["./skills"] })])).results;
  expect(text).toContain("No file that the run wrote matches out/**/*.log");
  expect(JSON.stringify(requests[0])).toContain("Tidies up");
});
