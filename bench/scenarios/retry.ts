import { randomUUID } from "node:crypto";
import { call, say } from "../../src/testing/index.ts";
import { BELAY, OTHER } from "../contestants.ts";
import { generate, pathOf } from "../repository.ts";
import { asTask, carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const STEPS = 10;

const delegate = (task: string, name: string) =>
  call("belay_delegate", { tasks: [{ task, name, mode: "worktree", apply: false }] });

/** In one Pi: a writer of ten steps, and then a retry of its last step and a new writer, in the given order. */
async function afterAWriter(stage: Stage, isRetryFirst: boolean) {
  const [mark, fresh, again] = [randomUUID(), randomUUID(), randomUUID()];
  const writes = Array.from({ length: STEPS }, (_, index) => call("write", { path: pathOf(index), content: mark }));
  stage.model.on(asTask(`Write ${mark}.`), ...writes, say("Written."));
  const writer = {
    start: delegate(`Write ${fresh}.`, "new"),
    requests: stage.model.on(asTask(`Write ${fresh}.`), call("read", { path: pathOf(0) }), say("Read.")),
  };
  const retry = {
    start: call("belay_manage", { action: "retry", id: "original", step: STEPS, message: again }),
    requests: stage.model.on(new RegExp(again), call("read", { path: pathOf(STEPS - 2) }), say("Read.")),
  };
  const order = isRetryFirst ? [retry, writer] : [writer, retry];
  // The original warms a new writer's code, so a retry that is not timed does the same for a retry's.
  const [warm, warmAgain] = [randomUUID(), randomUUID()];
  stage.model.on(asTask(`Write ${warm}.`), call("read", { path: pathOf(0) }), say("Read."));
  stage.model.on(new RegExp(warmAgain), call("read", { path: pathOf(0) }), say("Read."));
  const untimed = [
    delegate(`Write ${warm}.`, "warm"),
    call("belay_manage", { action: "retry", id: "warm", step: 2, message: warmAgain }),
    delegate(`Write ${mark}.`, "original"),
  ];
  const starts = [...untimed, ...order.map(({ start }) => start)];
  const parent = stage.model.on("Delegate", ...starts, say("Done."));
  await stage.pi("Delegate, and retry.");
  stage.belay("discard", "original");
  stage.belay("discard", "original (retry)");
  carrying(retry.requests, 1, [mark]);
  const times = (one: typeof retry) => {
    const start = nth(parent, untimed.length + order.indexOf(one)).at;
    return { request: nth(one.requests, 0).at - start, ready: nth(one.requests, 1).at - start };
  };
  return { retry: times(retry), writer: times(writer) };
}

export const retry = scenario({
  contestants: [BELAY, OTHER],
  rounds: 6,
  metrics: {
    writer: { label: "On 20,000 files: a new writer's call to its first request, ms", decimals: 1 },
    retry: { label: "A retry's call to its first request, with nine steps behind it, ms", decimals: 1 },
    ratio: { label: "The retry against the new writer, times", decimals: 2, target: { atMost: 1 } },
    writerReady: { label: "The new writer's call to the end of its first `read`, workspace included, ms" },
    retryReady: { label: "The retry's, ms" },
  },
  async prepare(stage) {
    await generate(stage, 20_000);
    return { rounds: 0 };
  },
  async measure(stage, _belay, played) {
    const { writer, retry } = await afterAWriter(stage, played.rounds++ % 2 === 0);
    const ratio = retry.request / writer.request;
    return { writer: writer.request, retry: retry.request, ratio, writerReady: writer.ready, retryReady: retry.ready };
  },
});
