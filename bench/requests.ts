import type { ModelRequest } from "../src/testing/index.ts";

/** A request that a script must have received. */
export function nth(requests: readonly ModelRequest[], index: number): ModelRequest {
  const request = requests[index];
  if (!request) throw new Error(`The model expected ${index + 1} requests or more, and got ${requests.length}.`);
  return request;
}

/** The same, checked to carry each of `texts` in the results of its latest tool calls. */
export function carrying(requests: readonly ModelRequest[], index: number, texts: readonly string[]): ModelRequest {
  const request = nth(requests, index);
  const results = request.messages.slice(request.messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const received = results.map(({ text }) => text).join("\n");
  const missing = texts.find((text) => !received.includes(text));
  if (missing) throw new Error(`"${missing}" did not reach the model, which got: ${received}`);
  return request;
}

/** The trigger for a child's script. Some peers put "Task: " before the task. */
export const asTask = (task: string): RegExp => new RegExp(`^(Task: )?${task.replace(/[^\w ]/g, "\\$&")}`);
