import { call, type ModelRequest, type Reply, say } from "../src/testing/index.ts";
import type { Child } from "./plan.ts";
import type { Step } from "./steps.ts";

export const taskOf = ({ name }: Child): string => `Task of ${name}.`;
export const answerOf = ({ name }: Pick<Child, "name">): string => `Answer of ${name}.`;

/** What the conversation says that each call of this step returned. */
function resultsOf({ tool, args }: Step, { messages }: ModelRequest): string[] {
  return messages.flatMap(({ calls: [made] }, index) => {
    const next = messages[index + 1];
    const isThis = made?.name === tool && JSON.stringify(made.args) === JSON.stringify(args);
    return isThis && next?.role === "tool" ? next.text : [];
  });
}

/** A child's model. Like a real one, it knows only its conversation, and tries a step until it hears that it worked. */
export class Actor {
  readonly child: Child;
  /** The steps that it was ever told had succeeded. */
  readonly confirmed = new Set<Step>();
  /** The models that it was asked as. */
  readonly models = new Set<string>();
  /** The folders in which its commands ran. */
  readonly folders = new Set<string>();
  hasBegun = false;
  hasAnswered = false;

  constructor(child: Child) {
    this.child = child;
  }

  reply(request: ModelRequest): Reply {
    this.hasBegun = true;
    this.models.add(request.model);
    const [, folder] = /^ran \S+ in (.+)/.exec(request.messages.at(-1)?.text ?? "") ?? [];
    if (folder) this.folders.add(folder);
    for (const step of this.child.steps) {
      const results = resultsOf(step, request);
      // Pi puts a command's failure after its output.
      if (results.some((text) => text.startsWith(step.success) && !text.trim().includes("\n")))
        this.confirmed.add(step);
      // An edit that was cut may have been made, and a contested one may be lost to another child.
      else if (!results.some((text) => text.startsWith("Could not find")))
        return call(step.tool, step.args, { delayMs: results.length ? 50 : 0 });
    }
    this.hasAnswered = true;
    return say(answerOf(this.child));
  }
}
