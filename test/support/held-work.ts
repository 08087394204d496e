import { noSignal, Runs } from "../../src/runs/service.ts";
import { Lease } from "../../src/store/lease.ts";
import type { Store } from "../../src/store/store.ts";
import { IsolatedWork } from "../../src/work/isolated/isolated-work.ts";

/** A finished isolated run, made without Pi. Its held work is what `change` does to its workspace. */
export async function heldWork(store: Store, project: string, change: (workspace: string) => void) {
  const plan = { agent: "worker", mode: "sandbox", tools: ["bash"], model: "none", thinking: "off", prompt: "" };
  const run = { name: "writer", launchedIn: project, plan: { ...plan, project, cwd: project }, status: "completed" };
  const lease = Lease.create(store, run);
  lease.update();
  const work = new IsolatedWork(lease);
  await work.commandStarting();
  change(work.workspace.root);
  await work.commandEnded("A command");
  await work.save();
  lease.release();
  return { id: lease.record.id, workspace: work.workspace };
}

/** Does a verb as the `belay` binary does, without Pi. */
export const actOn = ({ agentDir }: Store, id: string, action: string, signal = noSignal()) =>
  new Runs({ agentDir, cwd: agentDir }, "").act(id, { action }, { signal });
