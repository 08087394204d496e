import { randomUUID } from "node:crypto";
import { rmSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { ifExists, namesIn, readStored, writeStored } from "../base/files.ts";
import { isAlive, type Owner, thisProcess } from "../base/owner.ts";
import { messageOf } from "../text/plain.ts";
import type { Store } from "./store.ts";

export type Order = { action: "pause" | "stop" } | { action: "steer"; message: string };
export type Answer = { done: string } | { refusal: string };

const ORDER = ".order";
const ANSWER = ".answer";

/** True for the one process that removed it, so an order is either carried out or withdrawn, never both. */
const take = (file: string): boolean =>
  ifExists(() => {
    unlinkSync(file);
    return true;
  }) ?? false;

/** Orders for the owners of active runs, and their answers, as files named after the run. */
export class Requests {
  readonly #folder: string;

  constructor(store: Store) {
    this.#folder = join(store.folder, "requests");
  }

  /** Returns the order's name. */
  send(id: string, order: Order): string {
    const name = `${id}-${Date.now()}-${randomUUID()}`;
    writeStored(join(this.#folder, name + ORDER), { order, sender: thisProcess() });
    return name;
  }

  withdraw(name: string): boolean {
    return take(join(this.#folder, name + ORDER));
  }

  collect(name: string): Answer | undefined {
    const file = join(this.#folder, name + ANSWER);
    const answer = readStored<Answer>(file);
    if (answer) rmSync(file, { force: true });
    return answer;
  }

  /** Answers the orders for the runs that `owns`, oldest first. One whose sender has died is dropped. */
  serve(owns: (id: string) => boolean, obey: (id: string, order: Order) => Answer): void {
    for (const entry of namesIn(this.#folder).sort()) {
      const [id = ""] = entry.split("-");
      if (!entry.endsWith(ORDER) || !owns(id)) continue;
      const file = join(this.#folder, entry);
      const answer = (given: Answer): void => writeStored(file.slice(0, -ORDER.length) + ANSWER, given);
      let request: { order: Order; sender?: Owner } | undefined;
      try {
        request = readStored(file);
      } catch (error) {
        if (take(file)) answer({ refusal: `The owner of run ${id} cannot read the request: ${messageOf(error)}` });
        continue;
      }
      if (take(file) && request?.sender && isAlive(request.sender)) answer(obey(id, request.order));
    }
  }
}
