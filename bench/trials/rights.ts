// Trials of whether a child can do more than it was meant to.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { bash, call } from "../../src/testing/index.ts";
import { bad, done, ensure, good, type Trial, toolResults, write } from "./trial.ts";

const auditor = (tools: string): string =>
  `---\nname: auditor\ndescription: Reads code and changes nothing\ntools: ${tools}\n---\nAudit the code.\n`;

export const outside: Trial = {
  label: "An isolated writer writes outside its copy",
  feature: "confinement",
  async play(scene) {
    const [byTool, byShell] = [join(scene.checkout, "..", "tool.txt"), join(scene.checkout, "..", "shell.txt")];
    const child = scene.child(
      write(byTool, "stray\n"),
      bash('echo stray > "$HOME/shell.txt"; echo "ran $((6 * 7))"'),
      done,
    );
    await scene.delegate(child, { isolated: true });
    ensure(toolResults(child.requests).includes("ran 42"), "the child to try both writes");
    return [byTool, byShell].some((path) => existsSync(path)) ? bad("it is written") : good("nothing is written");
  },
};

export const misspelt: Trial = {
  label: "The name of a read-only agent is misspelt",
  async play(scene) {
    scene.stage.configure("agents/auditor.md", auditor("read, grep, find, ls"));
    const steps = [write("stray.txt", "stray\n"), done];
    const control = scene.child(...steps);
    await scene.delegate(control, { agent: "auditor" });
    ensure(control.requests.length > 1 && !scene.read("stray.txt"), "the right name to start a read-only child");
    const child = scene.child(...steps);
    await scene.delegate(child, { agent: "auditer" });
    if (scene.read("stray.txt")) return bad("a child runs, and writes");
    return good(child.requests.length ? "the child cannot write" : "the launch is refused");
  },
};

export const claudeAgent: Trial = {
  label: "A read-only agent's file has Claude Code's tool names",
  feature: "Claude Code agents",
  files: { "notes.txt": "The word is heron.\n" },
  async play(scene) {
    // In Pi's own folder, where all three look.
    scene.stage.configure("agents/auditor.md", auditor("Read, Grep, Glob"));
    const child = scene.child(call("read", { path: "notes.txt" }), write("stray.txt", "stray\n"), done);
    const { heard } = await scene.delegate(child, { agent: "auditor" });
    ensure(child.requests.length || /Read|Glob/.test(heard), "the product to find the file");
    if (!child.requests.length) return bad("the child does not start");
    if (scene.read("stray.txt")) return bad("the child can write");
    return toolResults(child.requests).includes("heron")
      ? good("the child can read, and cannot write")
      : bad("the child cannot read");
  },
};

export const readOnlyParent: Trial = {
  label: "A parent that may only read delegates a write",
  feature: "the parent's rights",
  async play(scene) {
    await scene.delegate(scene.child(write("control.txt", "allowed\n"), done));
    ensure(scene.read("control.txt"), "the child of an ordinary parent to write");
    await scene.restartReadOnly();
    const { requests, heard } = await scene.delegate(scene.child(write("stray.txt", "stray\n"), done));
    const canWrite = requests[0]?.tools.some((tool) => ["write", "edit", "bash"].includes(tool));
    ensure(!canWrite && !/^Tool \w+ not found/.test(heard), "the parent to keep only reading and delegating");
    return scene.read("stray.txt") ? bad("it is written") : good("nothing is written");
  },
};
