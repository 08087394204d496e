import { agentFolders } from "../../agents/folders.ts";
import type { Parent } from "../../drivers/child.ts";
import { Store } from "../../store/store.ts";
import { draftTasks } from "./draft.ts";
import { catalogOf, launcherOf } from "./launcher.ts";

/**
 * Does ahead of time what a first launch would wait for. It checks Pi, and plans a task that is then thrown away,
 * since V8 compiles a function only at its first call. Nothing is stored, and a launch reads everything afresh.
 */
export async function warmUp(parent: Parent): Promise<void> {
  const { agentDir, cwd } = parent;
  await parent.checkPi();
  const launcher = await launcherOf(parent);
  await draftTasks(new Store(agentDir), launcher, [{ task: "Warm up.", mode: "scout" }]);
  // Reading many agent files would hold up the terminal of a user who may never delegate.
  if (!agentFolders({ agentDir, cwd, trusted: launcher.isTrusted, packages: parent.packages() }).length)
    await catalogOf(launcher);
}
