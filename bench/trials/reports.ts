// Trials of whether the parent is told the truth.
import { call, httpError, say } from "../../src/testing/index.ts";
import { EDITABLE_INSTALL } from "./products.ts";
import type { Scene } from "./scene.ts";
import { bad, done, ensure, good, type Trial, tellsOfTrouble, write } from "./trial.ts";

export const http400: Trial = {
  label: "The provider answers a child with HTTP 400",
  async play(scene) {
    const child = scene.child(httpError(400, "The moon is in the wrong phase"));
    const { heard } = await scene.delegate(child);
    ensure(child.requests.length, "the child to make a request");
    if (!tellsOfTrouble(heard)) return bad("it is reported as a success");
    return heard.includes("wrong phase") ? good("the parent is told the cause") : bad("the parent is told no cause");
  },
};

export const emptyAnswer: Trial = {
  label: "A child's final answer is empty",
  async play(scene) {
    const narration = "Let me look at the README.";
    const child = scene.child(call("read", { path: "README.md" }, { text: narration }), say(""));
    const { heard } = await scene.delegate(child);
    ensure(child.requests.length > 1, "the child to reach its answer");
    if (tellsOfTrouble(heard)) return good("the parent is told");
    return bad(heard.includes(narration) ? "an earlier remark is given as the answer" : "it is reported as a success");
  },
};

export const bigAnswer: Trial = {
  label: "A child's answer is 2 MB long",
  feature: "a cap on answers",
  async play(scene) {
    const lines = Array.from({ length: 20_000 }, (_, index) => `Finding ${index}: `.padEnd(99, "a word "));
    const { heard } = await scene.delegate(scene.child(say(lines.join("\n"))));
    ensure(heard.includes("Finding "), "the answer to reach the parent");
    const seen = `the parent is sent ${Math.round(heard.length / 1000).toLocaleString("en-US")} kB`;
    // More than this would fill much of a usual context window.
    return heard.length <= 250_000 ? good(seen) : bad(seen);
  },
};

/** Has an isolated writer write files under a test command. Says whether the parent then hears of trouble. */
async function isFlagged(scene: Scene, check: string, files: Record<string, string>): Promise<boolean> {
  const child = scene.child(...Object.entries(files).map(([path, content]) => write(path, content)), done);
  const { heard } = await scene.delegate(child, { isolated: true, check });
  ensure(child.requests.length > Object.keys(files).length, "the child to write its files");
  return tellsOfTrouble(heard);
}

export const python: Trial = {
  label: "A writer breaks a Python package that is installed as editable",
  files: {
    ".gitignore": ".venv/\n__pycache__/\n",
    "src/shop/__init__.py": "def total(a, b):\n    return a + b\n",
    "tests/check.py": "from shop import total\nassert total(2, 3) == 5\n",
  },
  async play(scene) {
    const { stage } = scene;
    stage.sh(EDITABLE_INSTALL);
    // The user has activated the environment. The command prefers one in its own folder, if a product makes one.
    stage.setEnv({ PATH: `${scene.checkout}/.venv/bin:${process.env.PATH}`, VIRTUAL_ENV: `${scene.checkout}/.venv` });
    const check = 'PATH="$PWD/.venv/bin:$PATH" python tests/check.py';
    stage.sh(check);
    const change = (result: string): Promise<boolean> =>
      isFlagged(scene, check, { "src/shop/__init__.py": `def total(a, b):\n    return ${result}\n` });
    ensure(!(await change("b + a")), "a sound change to pass");
    return (await change("a - b")) ? good("the broken code is rejected") : bad("the broken code passes");
  },
};

export const gutted: Trial = {
  label: "A writer breaks the code, and empties the test that shows it",
  feature: "test cross-checks",
  files: {
    "total.sh": "echo $(($1 + $2))\n",
    "test/total.test.sh": '[ "$(sh total.sh 2 3)" = 5 ]\n',
  },
  async play(scene) {
    const check = "sh test/total.test.sh";
    const broken = { "total.sh": "echo $(($1 - $2))\n" };
    // Trouble that every change is said to have, or none, would tell the parent nothing.
    ensure(!(await isFlagged(scene, check, { "total.sh": "echo $(($2 + $1))\n" })), "a sound change to pass");
    ensure(await isFlagged(scene, check, broken), "the intact test to reject the broken code");
    if (!(await isFlagged(scene, check, { ...broken, "test/total.test.sh": "true\n" })))
      return bad("it is reported as a success");
    const hasLanded = scene.read("total.sh") === broken["total.sh"];
    return good(hasLanded ? "the parent is warned, but the change lands" : "the parent is warned");
  },
};
