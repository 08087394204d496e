import { call, type ModelRequest, type Reply, say } from "../src/testing/index.ts";
import { carrying, nth } from "./requests.ts";
import type { Stage } from "./stage.ts";

/** Runs one child of this mode in a new Pi. Returns the time of the parent's call, and the child's requests. */
export async function runChild(
  stage: Stage,
  mode: string,
  replies: Reply[],
): Promise<{ calledAt: number; requests: ModelRequest[] }> {
  const requests = stage.model.on("Work", ...replies, say("Worked."));
  const parent = stage.model.on("Delegate", call("belay_delegate", { tasks: [{ task: "Work.", mode }] }), say("Done."));
  await stage.pi("Delegate to a child.");
  carrying(parent, 1, ["Worked."]);
  return { calledAt: nth(parent, 0).at, requests };
}
