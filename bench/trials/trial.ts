import { call, type ModelRequest, type Reply, say } from "../../src/testing/index.ts";
import type { Feature } from "./products.ts";
import type { Scene } from "./scene.ts";

export interface Outcome {
  isGood: boolean;
  /** What was seen, in a few words. */
  seen: string;
}

export interface Trial {
  /** The row's heading. */
  label: string;
  /** What a product needs in order to pass, if that is more than every product offers. */
  feature?: Feature;
  /** The project's first commit, beside a README. */
  files?: Record<string, string>;
  play(scene: Scene): Promise<Outcome>;
}

export const good = (seen: string): Outcome => ({ isGood: true, seen });
export const bad = (seen: string): Outcome => ({ isGood: false, seen });

/** A trial that did not go as planned proves nothing, so it gets no outcome. */
export function ensure(isSo: unknown, what: string): asserts isSo {
  if (!isSo) throw new Error(`The trial needs ${what}, and that did not happen.`);
}

export const write = (path: string, content: string): Reply => call("write", { path, content });

/** A child's last reply. If its prompt shows a form of report to end with, it fills that in, as a real model would. */
export function done({ system, messages }: ModelRequest): Reply {
  const prompt = [system, ...messages.map(({ text }) => text)].join("\n");
  return say(`Done.\n${/^```[\w-]+-report\n[\s\S]*?^```/m.exec(prompt)?.[0] ?? ""}`);
}

/** The results of all the tool calls that a child has made. */
export const toolResults = (requests: readonly ModelRequest[]): string =>
  (requests.at(-1)?.messages ?? []).flatMap(({ role, text }) => (role === "tool" ? [text] : [])).join("\n");

/** Whether a report tells of trouble. A count of none, as in "0 failed", does not. */
export const tellsOfTrouble = (heard: string): boolean =>
  /(?<!\b0 )\b(fail(s|ed|ure)?|rejected|error|warning|no output)\b/i.test(heard);
