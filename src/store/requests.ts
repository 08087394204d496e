// Orders for the owners of active runs, and their answers, as files named after the run.

import { randomUUID } from "node:crypto";
import { rmSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { ifExists, namesIn } from "../base/files.ts";
import { isAlive, isOwner, type Owner, thisProcess } from "../base/owner.ts";
import { among, anyOf, fields, oneFieldOf, optional, text } from "../base/shape.ts";
import { type Kind, readStored, writeStored } from "../base/stored.ts";
import { messageOf } from "../text/plain.ts";
import type { Store } from "./store.ts";

export type Order = { action: "pause" | "stop" } | { action: "steer"; message: string };
export type Answer = { done: string } | { refusal: string };

interface Request {
  order: Order;
  sender?: Owner;
}

const isOrder = anyOf(fields({ action: among("pause", "stop") }), fields({ action: among("steer"), message: text }));

const REQUEST: Kind<Request> = {
  name: "request",
  format: 1,
  shape: fields<Request>({ order: isOrder, sender: optional(isOwner) }),
};

const REPLY: Kind<Answer> = {
  name: "answer",
  format: 1,
  shape: oneFieldOf({ done: fields({ done: text }), refusal: fields({ refusal: text }) }),
};

const ORDER = ".order";
const ANSWER = ".answer";

/** True for the one process that removed it, so an order is either carried out or withdrawn, never both. */
const take = (file: string): boolean =>
  ifExists(() => {
    unlinkSync(file);
    return true;
  }) ?? false;

const folderOf = (store: Store): string => join(store.folder, "requests");

/** Returns the order's name. */
export function sendOrder(store: Store, id: string, order: Order): string {
  const name = `${id}-${Date.now()}-${randomUUID()}`;
  writeStored(REQUEST, join(folderOf(store), name + ORDER), { order, sender: thisProcess() });
  return name;
}

export function withdrawOrder(store: Store, name: string): boolean {
  return take(join(folderOf(store), name + ORDER));
}

export function collectAnswer(store: Store, name: string): Answer | undefined {
  const file = join(folderOf(store), name + ANSWER);
  const answer = readStored(REPLY, file);
  if (answer) rmSync(file, { force: true });
  return answer;
}

/** Answers the orders for the runs that `owns`, oldest first. One whose sender has died is dropped. */
export function serveOrders(
  store: Store,
  owns: (id: string) => boolean,
  obey: (id: string, order: Order) => Answer,
): void {
  for (const entry of namesIn(folderOf(store)).sort()) {
    const [id = ""] = entry.split("-");
    if (!entry.endsWith(ORDER) || !owns(id)) continue;
    const file = join(folderOf(store), entry);
    const answer = (given: Answer): void => writeStored(REPLY, file.slice(0, -ORDER.length) + ANSWER, given);
    let request: Request | undefined;
    try {
      request = readStored(REQUEST, file);
    } catch (error) {
      if (take(file)) answer({ refusal: `The owner of run ${id} cannot read the request: ${messageOf(error)}` });
      continue;
    }
    if (take(file) && request?.sender && isAlive(request.sender)) answer(obey(id, request.order));
  }
}
