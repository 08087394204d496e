import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SettingsManager } from "@earendil-works/pi-coding-agent";
import { isObject } from "../../contract/values.ts";
import type { Reply } from "../../rules/lifecycle/verdict.ts";
import type { ProviderFailure } from "../../rules/providers/failure.ts";
import { textOf } from "./gate.ts";

/** OpenAI's models may send remarks on their progress as messages of their own, before the one that is their answer. */
export function replyOf({ content, stopReason, errorMessage: error }: AssistantMessage): Reply {
  const answer = content.filter(
    (part) => part.type === "text" && !part.textSignature?.includes('"phase":"commentary"'),
  );
  return { text: textOf(answer) || textOf(content), stopReason, error };
}

/** What the provider has sent for one request, beside the error message that Pi makes of it. */
export class ProviderResponse {
  #status?: number;
  #headers?: Record<string, string>;
  #errorEvent = "";

  began({ status, headers }: { status: number; headers: Record<string, string> }): void {
    this.#status = status;
    this.#headers = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  }

  /** Over a WebSocket, Codex gives the end of a limit only in its error event. */
  streamed(event: unknown): void {
    if (isObject(event) && event.type === "error") this.#errorEvent = JSON.stringify(event);
  }

  failure(error: string, settings: SettingsManager): ProviderFailure {
    const { enabled, maxRetries, baseDelayMs } = settings.getRetrySettings();
    const retriesForMs = enabled ? baseDelayMs * (2 ** maxRetries - 1) : 0;
    return { message: error, detail: this.#errorEvent, status: this.#status, headers: this.#headers, retriesForMs };
  }
}
