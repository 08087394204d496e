import { randomUUID } from "node:crypto";
import { call, say } from "../src/testing/index.ts";
import type { Isolator } from "./contestants.ts";
import { pathOf } from "./repository.ts";
import { asTask, carrying, nth } from "./requests.ts";
import type { Stage } from "./stage.ts";

/** Times from the parent's call, in ms. */
interface WriterTimes {
  request: number;
  /** To the end of its `write`, which needs the workspace. */
  ready: number;
  result: number;
}

/** In one Pi, two isolated writers one after the other, each of one `write` and an answer. */
export async function twoWriters(stage: Stage, player: Isolator): Promise<{ first: WriterTimes; second: WriterTimes }> {
  const script = (index: number) => {
    const [path, line] = [pathOf(index), randomUUID()];
    const [task, answer] = [`Change ${path}.`, `Changed ${path}.`];
    const requests = stage.model.on(asTask(task), call("write", { path, content: `${line}\n` }), say(answer));
    return { index, path, line, answer, requests, start: player.startWriter(task) };
  };
  const [first, second] = [script(0), script(1)];
  const parent = stage.model.on("Delegate", first.start, second.start, say("Done."));
  await stage.pi("Delegate to two writers.");
  const times = ({ index, path, line, answer, requests }: typeof first): WriterTimes => {
    const [start, end] = [nth(parent, index).at, carrying(parent, index + 1, [answer]).at];
    if (!player.written(stage, path).includes(line)) throw new Error(`The change to ${path} was not kept.`);
    return { request: nth(requests, 0).at - start, ready: nth(requests, 1).at - start, result: end - start };
  };
  return { first: times(first), second: times(second) };
}
