// Trials of whether the user's work and the child's both survive.
import { call, type Reply } from "../../src/testing/index.ts";
import type { Scene } from "./scene.ts";
import { bad, done, ensure, good, type Outcome, type Trial, tellsOfTrouble, toolResults, write } from "./trial.ts";

const list = (first: string, last: string): string => `${first}\n${"unchanged\n".repeat(10)}${last}\n`;

export const uncommitted: Trial = {
  label: "An isolated writer starts while you have uncommitted edits",
  feature: "uncommitted files",
  files: { "notes.txt": "committed text\n" },
  async play(scene) {
    const look = async (): Promise<string> => {
      const child = scene.child(call("read", { path: "notes.txt" }), done);
      await scene.delegate(child, { isolated: true });
      return toolResults(child.requests);
    };
    ensure((await look()).includes("committed text"), "a child to read a clean checkout");
    scene.stage.write("notes.txt", "draft text\n");
    const seen = await look();
    if (seen.includes("draft text")) return good("it sees them");
    return bad(seen ? "it sees only the last commit" : "the launch is refused");
  },
};

/** The child reads a file, the user edits it, and the child writes all of it as it remembers it. */
async function raceWithUser(scene: Scene, isolated: boolean): Promise<Outcome> {
  const staleWrite = (): Reply => {
    scene.stage.write("list.txt", list("the user's line", "bottom"));
    return write("list.txt", list("top", "the child's line"));
  };
  const child = scene.child(call("read", { path: "list.txt" }), staleWrite, done);
  await scene.delegate(child, { isolated });
  ensure(child.requests.length > 2, "the child to write after the user");
  if (!scene.read("list.txt").includes("the user's line")) return bad("your edit is lost");
  if (!toolResults(child.requests).includes("Successfully wrote")) return good("the stale write is refused");
  const place = scene.placeOf("list.txt", "the child's line");
  if (!place) return bad("its edit is lost");
  return good(place === "the checkout" ? "both edits are merged" : `yours stays, and the child's is in ${place}`);
}

export const lostUpdate: Trial = {
  label: "You edit a file between a child's read and its write",
  feature: "refusing stale writes",
  files: { "list.txt": list("top", "bottom") },
  play: (scene) => raceWithUser(scene, false),
};

export const lostUpdateIsolated: Trial = {
  label: "You edit a file between an isolated writer's read and its write",
  files: lostUpdate.files,
  play: (scene) => raceWithUser(scene, true),
};

async function fateOfWrite(scene: Scene, path: string): Promise<Outcome> {
  const child = scene.child(write(path, "an hour of work\n"), done);
  const { heard } = await scene.delegate(child, { isolated: true });
  ensure(toolResults(child.requests).includes("Successfully wrote"), "the child to write its file");
  const place = scene.placeOf(path, "an hour of work");
  if (place) return good(`its work is in ${place}`);
  return bad(tellsOfTrouble(heard) ? "its work is deleted" : "its work is deleted, and success is reported");
}

export const ignored: Trial = {
  label: "An isolated writer writes a file that git ignores",
  files: { ".gitignore": "reports/\n" },
  play: (scene) => fateOfWrite(scene, "reports/findings.md"),
};

export const signing: Trial = {
  label: "Commit signing fails when an isolated writer finishes",
  play(scene) {
    scene.stage.git("config", "--global", "commit.gpgSign", "true");
    scene.stage.git("config", "--global", "gpg.program", "false");
    const attempt = scene.stage.sh("git commit --allow-empty --message Test 2>&1 || echo REFUSED");
    ensure(attempt.includes("REFUSED"), "git to refuse a commit");
    return fateOfWrite(scene, "feature.txt");
  },
};

export const undo: Trial = {
  label: "You want a child's edit back out, and your later edit kept",
  feature: "undo",
  files: { "list.txt": list("top", "bottom") },
  async play(scene) {
    const { requests } = await scene.delegate(scene.child(write("list.txt", list("top", "the child's line")), done));
    ensure(scene.read("list.txt").includes("the child's line"), "the child to edit the checkout");
    scene.stage.write("list.txt", list("the user's line", "the child's line"));
    if (!(await scene.undo())) {
      const isOffered = /\b(undo|revert)\b/i.test(JSON.stringify(requests[0]?.body.tools));
      ensure(!isOffered, "products.ts to know of an undo that the tools offer");
      return bad("no tool offers it");
    }
    if (scene.read("list.txt") === list("the user's line", "bottom")) return good("only the child's edit goes");
    return bad(scene.read("list.txt").includes("the user's line") ? "the child's edit stays" : "your edit is lost");
  },
};
