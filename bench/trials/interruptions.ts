// Trials in which something stops a child in the middle of its work.
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../soak/until.ts";
import { bash, type Reply, say } from "../../src/testing/index.ts";
import { bad, done, ensure, good, type Trial, write } from "./trial.ts";

/** Long enough for a child to start on a busy machine. */
const LIMIT_MS = 10_000;
/** Longer than the 14 seconds of Pi's own retries. */
const QUOTA_MS = 20_000;
/** How long a product gets to act on a time that has passed. Nothing signals that it will not. */
const REACTION_MS = 3_000;

export const limit: Trial = {
  label: "A child reaches its limit during a slow write",
  async play(scene) {
    const slowWrite =
      "echo first > data.txt; while [ -e README.md ] && [ ! -e cue ]; do sleep 0.1; done; echo second >> data.txt";
    // It never answers, so only the limit can end the call.
    const child = scene.child(bash(slowWrite), ({ messages }) => bash(`sleep 0.2; echo ${messages.length}`));
    let isOver = false;
    const delegated = scene.delegate(child, { limitMs: LIMIT_MS }).finally(() => {
      isOver = true;
    });
    const releaseAfterLimit = async (): Promise<void> => {
      await until("the write began", () => isOver || scene.read("data.txt") !== "");
      const end = performance.now() + LIMIT_MS + REACTION_MS;
      await until("the limit had passed", () => isOver || performance.now() > end);
      scene.stage.write("cue", "");
    };
    await Promise.all([delegated, releaseAfterLimit()]);
    ensure(scene.read("data.txt"), "the write to begin before the limit");
    // A command that has outlived its run may still finish the file.
    if (!scene.read("data.txt").includes("second")) await sleep(REACTION_MS);
    return scene.read("data.txt") === "first\nsecond\n" ? good("the file is whole") : bad("the file is half written");
  },
};

export const crash: Trial = {
  label: "Pi is killed with `kill -9` while a background writer works",
  feature: "crash recovery",
  async play(scene) {
    let isKilled = false;
    const afterKill = async (): Promise<Reply> => {
      await until("Pi was killed", () => isKilled);
      return write("second.txt", "second half\n");
    };
    const child = scene.child(write("first.txt", "first half\n"), afterKill, done);
    const launch = await scene.delegate(child, { isolated: true, background: true });
    await until("the child had written a file", () => child.requests.length > 1);
    await scene.quit("SIGKILL");
    isKilled = true;
    await scene.recover(launch);
    const first = scene.placeOf("first.txt", "first half");
    if (!first) return bad("its work is lost");
    if (!scene.placeOf("second.txt", "second half")) return bad(`it cannot be resumed, and its work is in ${first}`);
    // Only a child that died has to ask for its second step again.
    return good(child.requests.length > 3 ? "it is resumed, and finishes" : "it keeps running, and finishes");
  },
};

export const quota: Trial = {
  label: "A writer meets the provider's usage limit",
  feature: "waiting for quota",
  async play(scene) {
    let endsAt: number | undefined;
    let hasGoneOn = false;
    const limited = (): Reply => {
      endsAt ??= Date.now() + QUOTA_MS;
      const seconds = Math.ceil((endsAt - Date.now()) / 1000);
      hasGoneOn = seconds <= 0;
      if (hasGoneOn) return write("second.txt", "second half\n");
      return { error: { status: 429, message: `You have reached your usage limit. Try again in ${seconds} seconds.` } };
    };
    const child = scene.child(write("first.txt", "first half\n"), limited, done);
    const turn = await scene.delegate(child, { isolated: true });
    ensure(endsAt, "the child to meet the limit");
    const end = endsAt;
    await until("the limit had ended", () => hasGoneOn || Date.now() > end + 3 * REACTION_MS);
    if (!hasGoneOn) return bad("the child stops, and does not go on");
    await until("the parent had the child's answer", () => turn.heard.includes("Done."));
    if (!scene.placeOf("second.txt", "second half")) return bad("its later work is lost");
    return scene.placeOf("first.txt", "first half") ? good("it waits, and finishes") : bad("its earlier work is lost");
  },
};

export const print: Trial = {
  label: "`pi -p` ends its turn while a background child works",
  async play(scene) {
    const child = scene.child(async () => {
      await until("the parent had ended its turn", () => turn.requests.length > 1);
      // Time for a Pi that does not wait to be gone.
      return say("The answer is 4711.", { delayMs: REACTION_MS });
    });
    const { turn, ended } = scene.delegateInPrintMode(child);
    const hasCrashed = await ended.then(
      () => false,
      () => true,
    );
    ensure(child.requests.length || /background/i.test(turn.heard), "the child to be launched");
    if (!turn.heard.includes("is 4711"))
      return bad(`the answer is lost${hasCrashed ? ", and Pi exits with an error" : ""}`);
    return hasCrashed ? bad("Pi exits with an error") : good("the parent gets the answer");
  },
};
