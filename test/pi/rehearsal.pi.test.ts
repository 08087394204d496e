import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { sample } from "../support/sample.ts";
import { test } from "../support/world.ts";

/** An extension that changes Pi's classes, as a later release might. */
const changedPi = (change: string) => `import { AgentSession, ExtensionRunner } from "@earendil-works/pi-coding-agent";
const ignoreInAgent = (name) => {
  const { getActiveToolNames } = AgentSession.prototype;
  AgentSession.prototype.getActiveToolNames = function () {
    Object.defineProperty(this.agent, name, { get() {}, set() {}, configurable: true });
    return getActiveToolNames.call(this);
  };
};
const ignoreHandMade = () => {
  const { bindCore } = ExtensionRunner.prototype;
  ExtensionRunner.prototype.bindCore = function (...args) {
    this.extensions = this.extensions.filter(({ entryRenderers }) => entryRenderers);
    return bindCore.apply(this, args);
  };
};
export default () => ${change};`;

const CHANGES = [
  ['ignoreInAgent("prepareRequest")', "prepareRequest"],
  ['ignoreInAgent("finishTurn")', "finishTurn"],
  ["ignoreHandMade()", "tool_call"],
];

test.for(sample(CHANGES, 3))("a Pi that would %s is refused, and no run is made", async ([change, part], { world }) => {
  world.agent.write("extensions/later.ts", changedPi(change));
  const child = world.script(bash("touch made"), say("Over."));
  const result = await world.delegate({ task: child.task });
  expect(result).toMatchObject({ isError: true, runs: [], text: expect.stringMatching(`"${part}".*Update Belay`) });
  expect(child.requests).toEqual([]);
});
