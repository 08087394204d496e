import type { Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { attempt } from "../../text/plain.ts";

/** What to add when the user resumes a step by itself, which does not set its workflow going. */
export function stepHint({ store }: Runs, { workflow: id }: RunRecord): string {
  const status = id && attempt(() => store.workflows.read(id)?.status);
  if (status !== "paused" && status !== "failed") return "";
  return ` Its workflow stays ${status}. Once this step has ended, go on with "/belay workflow resume ${id}".`;
}
