// The code that runs in QuickJS around a script. It shares the script's world, so it guards nothing: every limit is
// in run.ts. It is text, since a build would rewrite a function.

/** The script's one way out: a global that sends JSON to Belay, and gets JSON back. */
export const BRIDGE = "__belay";
/** Called with the line of each statement that is about to run. */
export const AT_LINE = "__atLine";

/** The last names are pi-codemode's own globals. They lead nowhere here, and are hidden. */
const WORDS = `agent, run, apply, diff, parallel, pipeline, phase, log, console, budget, workflow, args, ${AT_LINE},
  tools, ALL_TOOLS, text, image, exit, store, load`.replace(/\s+/g, " ");

const RUNNER = `async function __run(script, { args, spent }) {
  let line = 0;
  const visits = [];
  // Belay gets the output even of a script that it has ended. A busy line is printed ever more rarely.
  const atLine = (next) => {
    const count = (visits[next] = (visits[next] ?? 0) + 1);
    line = next;
    if ((count & (count - 1)) === 0 || count % 262144 === 0) text(next);
  };
  const ask = async (word, ...values) => {
    const origin = new Error();
    try {
      const reply = await ${BRIDGE}({ word, values, stack: origin.stack });
      spent = reply.spent;
      return reply.value;
    } catch (error) {
      origin.message = error?.message ?? "out of memory";
      throw origin;
    }
  };
  const log = (message) =>
    void ask("log", (typeof message === "string" ? message : (JSON.stringify(message) ?? String(message))).slice(0, 1000));
  const orNull = async (job) => {
    try {
      return await job();
    } catch (error) {
      if (error === null || error?.message === "out of memory") throw error;
      log("A job failed, and gave null: " + (error?.message ?? error));
      return null;
    }
  };
  const parallel = async (jobs, options = {}) => {
    const all = Array.from(jobs, (job) => () => (typeof job === "function" ? job() : job));
    const results = [];
    const queue = all.entries();
    const work = async () => {
      for (const [index, job] of queue) results[index] = await orNull(job);
    };
    const width = Math.min(options.concurrency || all.length, all.length);
    await Promise.all([ask("fanOut", options), ...Array.from({ length: width }, work)]);
    return results;
  };
  const pipeline = (items, ...stages) =>
    parallel(Array.from(items, (item, index) => async () => {
      let value = item;
      for (const stage of stages) value = await stage(value, item, index);
      return value;
    }));
  const print = (...parts) => log(parts.map((part) => (typeof part === "string" ? part : JSON.stringify(part))).join(" "));
  try {
    return await script({
      agent: (task, options) => ask("agent", task, options),
      run: (task, options) => ask("run", task, options),
      apply: (run) => ask("apply", run?.id),
      diff: (run) => ask("diff", run?.id),
      phase: (title) => void ask("phase", title),
      workflow() {
        throw new Error("A script cannot run another workflow. Call belay_workflow with its name.");
      },
      console: { log: print, info: print, warn: print, error: print, debug: print },
      budget: { total: null, spent: () => spent, remaining: () => Infinity },
      parallel, pipeline, log, args, ${AT_LINE}: atLine,
    });
  } catch (error) {
    text(line);
    // QuickJS throws null when it has no room left for an error.
    throw error === null ? "out of memory" : error;
  }
}`;

/** The script starts on the first line, so that its lines keep their numbers. */
export function guestCode(body: string, given: { args: unknown; spent: number }): string {
  const values = `JSON.parse(${JSON.stringify(JSON.stringify(given))})`;
  return `return __run(async ({ ${WORDS} }) => {{${body}\n}}, ${values});\n${RUNNER}`;
}
