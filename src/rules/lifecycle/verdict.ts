import type { Outcome } from "./state.ts";

/** The model's last reply, as it was observed. */
export interface Reply {
  text: string;
  stopReason: string;
  error?: string;
}

/** Only a non-empty answer with a clean stop is a success. An aborted reply has no verdict. */
export function verdict(reply: Reply | undefined): Outcome | undefined {
  if (!reply) return { status: "failed", reason: "empty", error: "The model was never asked, so there is no answer." };
  switch (reply.stopReason) {
    case "aborted":
      return undefined;
    case "stop":
      if (reply.text.trim()) return { status: "completed" };
      return { status: "failed", reason: "empty", error: "The child's final answer was empty." };
    case "toolUse":
      return { status: "failed", reason: "empty", error: "The child ended on a tool call, with no final answer." };
    case "length":
      return { status: "failed", reason: "provider", error: "The reply was cut off at the model's length limit." };
    default:
      return {
        status: "failed",
        reason: "provider",
        error: reply.error ?? `The reply ended in "${reply.stopReason}".`,
      };
  }
}
