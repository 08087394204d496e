import type { Event } from "../../rules/lifecycle/state.ts";
import { listed } from "../../text/plain.ts";
import type { Obstacle } from "../../work/work.ts";
import type { Miss } from "./evidence.ts";

export function missed({ kind, detail }: Miss, canRepair: boolean): Event {
  if (!canRepair) return { type: "checked", outcome: { status: "failed", reason: kind, error: detail } };
  const way =
    kind === "schema"
      ? "Answer again, with JSON that fits the schema."
      : "Mend that, then answer again with your whole report.";
  return { type: "checked", feedback: `[Belay] Your answer is not accepted yet. ${detail}\n${way}` };
}

/** What a run's check comes to: success, a message that sends the child back, or a final word. */
export function checked(obstacle: Obstacle | undefined, canRepair: boolean): Event {
  if (obstacle?.kind === "verify") {
    const { detail, blocked } = obstacle.verified;
    const feedback = `[Belay] Your work is not accepted yet. The check ${detail}\nMend the cause, then answer again with your whole report.`;
    if (canRepair && !blocked) return { type: "checked", feedback };
    return { type: "checked", outcome: { status: "failed", reason: "verify", error: `"verify" ${detail}` } };
  }
  if (!obstacle?.inWorkspace) return { type: "checked", outcome: { status: "completed" } };
  const feedback =
    `[Belay] Others changed the same lines meanwhile. Your workspace now has their changes, with conflict markers in: ${listed(obstacle.files, 50)}.\n` +
    "Keep what both sides meant, remove the markers, then answer again with your whole report.";
  return { type: "checked", feedback };
}
