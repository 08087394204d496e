import type { RunRecord } from "../../src/store/record.ts";
import type { Store } from "../../src/store/store.ts";
import { IsolatedWork } from "../../src/work/isolated/isolated-work.ts";

/** A finished isolated run, made without Pi. Its held work is what `change` does to its workspace. */
export async function heldWork(store: Store, project: string, change: (workspace: string) => void) {
  const id = store.claimNew();
  const record: RunRecord = {
    id,
    name: "writer",
    createdAt: Date.now(),
    launchedIn: project,
    plan: {
      agent: "worker",
      mode: "sandbox",
      tools: ["bash"],
      model: "none",
      thinking: "off",
      prompt: "",
      project,
      cwd: project,
    },
    status: "completed",
    inbox: [],
    changes: { state: "none", files: [] },
    evidence: [],
    notes: [],
    usage: { turns: 0, toolCalls: 0, tokens: 0, cost: 0, ms: 0 },
  };
  store.write(record);
  const work = new IsolatedWork(store, record);
  await work.commandStarting();
  change(work.workspace.root);
  await work.commandEnded("A command");
  await work.save();
  store.release(id);
  return { id, workspace: work.workspace };
}
