// A resume finds a finished step by its key, which hashes the step's request. These are the keys that the first release
// stores. If a bundled workflow's wording or options change, its paused runs would repeat their finished steps.
import { globSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { call, type ModelRequest, say } from "../../src/testing/index.ts";
import { test } from "../support/fake/world.ts";
import { sample } from "../support/sample.ts";

const answer = (value: object) => say(JSON.stringify(value));

const RELEASED = [
  ["implement", '{"task":"Goal","verify":"true"}', "092a33d6a5cb71cd96d20b4d-1 9af1c63301e9cb27b997833a-1"],
  [
    "best-of",
    '{"task":"Make a","n":2}',
    "4f48211a54651360efa332e4-1 917d5f2656a69fd261b1be0c-1 9f2f7a66522259a3bde2b896-1",
  ],
  [
    "review",
    "HEAD",
    "8e98e8a51de4b7b63704ae4b-1 a0318fb4f5f3d1089300f7d5-1 eea28aa17742ed3bcf86b84d-1 f55a7b21fa870cae49f55fee-1",
  ],
  ["council", "Ship it?", "2f8f4dc4300f42bb630c7d7d-1 3ba195336d1d0d55de2dc001-1 3ed7c3c2d69bce6adbe44448-1"],
];

test.for(sample(RELEASED))(
  "%s asks for its steps under the keys of the first release",
  async ([name, input, keys], { world, model, repo }) => {
    repo.write("README.md", "changed\n");
    model.on(/^Plan this/, answer({ stages: [["Make a"]] }));
    model.on(/^Make a/, call("write", { path: "a", content: "made\n" }), say("Made."));
    model.on(/^Choose/, answer({ best: 1, why: "It is first." }));
    model.on(/^Review this/, ({ messages }: ModelRequest) =>
      answer({ findings: messages[0].text.includes("security") ? [{ file: "README.md", problem: "Wrong." }] : [] }),
    );
    model.on(/^Check this/, answer({ real: true, why: "Seen." }));
    model.on(/^Vote/, answer({ vote: "yes", why: "Fine." }));

    expect((await world.belay("workflow", "run", name, input, "--json")).json).toMatchObject({ status: "completed" });

    const [journal] = globSync(world.agent.path("belay/workflows/*/journal.jsonl"));
    const lines = readFileSync(journal, "utf8").trim().split("\n");
    expect([...new Set(lines.map((line) => JSON.parse(line).key))].sort().join(" ")).toBe(keys);
  },
);
