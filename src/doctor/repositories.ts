// Damage to the checkpoint repositories, such as a power cut leaves.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { realTarget } from "../base/paths.ts";
import { type Finding, findingOf } from "../contract/setup.ts";
import { emptyObjectsIn } from "../git/empty-objects.ts";
import { projectAround } from "../git/paths.ts";
import { Repository } from "../git/repository.ts";
import { Store } from "../store/store.ts";
import { counted, messageOf, oneLine } from "../text/plain.ts";
import { repositoryOf } from "../work/project.ts";

const subject = "checkpoints";

async function emptyObjects(repository: string): Promise<Finding[]> {
  const empty = await emptyObjectsIn(repository);
  if (!empty.length) return [];
  const message = `${repository} has ${counted(empty.length, "empty object file")}, as after a power cut: ${empty[0]}.`;
  const fix = 'Run "belay gc". The next snapshot then stores the files that still exist again.';
  return [{ level: "error", subject, message, fix }];
}

async function missingObjects(repository: string): Promise<Finding[]> {
  if (!existsSync(repository)) return [];
  const fix = 'A run that needs a lost object cannot be applied or undone. "belay diff ID" fails for such a run.';
  const answer = await new Repository(repository)
    .git(["fsck", "--connectivity-only", "--no-dangling"], { alsoOk: 2 })
    .then(String, messageOf);
  return answer ? [{ level: "warning", subject, message: `${repository}: ${oneLine(answer, 300)}`, fix }] : [];
}

/** Looks for empty objects in every project. Following each reference takes longer, so only this project gets that. */
export async function checkRepositories(agentDir: string, cwd: string): Promise<Finding[]> {
  const store = new Store(agentDir);
  const projects = join(store.folder, "projects");
  try {
    const empty = (
      await Promise.all(namesIn(projects).map((name) => emptyObjects(join(projects, name, "git"))))
    ).flat();
    return empty.length ? empty : await missingObjects(repositoryOf(store, projectAround(realTarget(cwd))));
  } catch (error) {
    return [findingOf("error", subject, error, `Check that you can read ${projects}.`)];
  }
}
