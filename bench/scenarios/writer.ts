import { randomUUID } from "node:crypto";
import { bash, call, type ModelRequest, say } from "../../src/testing/index.ts";
import { BELAY } from "../contestants.ts";
import { carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const FILES = 20_000;
const pathOf = (index: number): string => `src/${Math.floor(index / 1000)}/${Math.floor(index / 50)}/${index}.ts`;
const PATHS = [pathOf(0), pathOf(FILES - 1)];

const TOOLS = {
  write: (path: string, line: string) => call("write", { path, content: `${line}\n` }),
  bash: (path: string, line: string) => bash(`echo ${line} > ${path}`),
};

/** Scripts two calls that each change a file. `check` throws unless both changes are in the checkout. */
function script(stage: Stage, task: string, tool: keyof typeof TOOLS) {
  const line = randomUUID();
  const requests = stage.model.on(task, ...PATHS.map((path) => TOOLS[tool](path, line)), say("Changed."));
  const check = (): void => {
    const missing = PATHS.find((path) => stage.read(path) !== `${line}\n`);
    if (missing) throw new Error(`The ${tool} call's change to ${missing} is not in the checkout.`);
  };
  return { requests, check };
}

/** The first call also waits for the workspace, or for code to load. */
const secondCall = (requests: ModelRequest[]): number => nth(requests, 2).at - nth(requests, 1).at;

async function inBarePi(stage: Stage, tool: keyof typeof TOOLS): Promise<number> {
  const { requests, check } = script(stage, "Change", tool);
  await stage.pi("Change two files.", { bare: true });
  check();
  return secondCall(requests);
}

async function inWriter(stage: Stage, mode: string, tool: keyof typeof TOOLS) {
  const { requests, check } = script(stage, "Change", tool);
  const tasks = [{ task: "Change two files.", mode }];
  const parent = stage.model.on("Delegate", call("belay_delegate", { tasks }), say("Done."));
  await stage.pi("Delegate to a writer.");
  check();
  const since = ({ at }: ModelRequest): number => at - nth(parent, 0).at;
  return {
    request: since(nth(requests, 0)),
    ready: since(nth(requests, 1)),
    result: since(carrying(parent, 1, ["Changed."])),
    call: secondCall(requests),
  };
}

function timeGit(stage: Stage, ...args: string[]): number {
  const start = performance.now();
  stage.git(...args);
  return performance.now() - start;
}

export const writer = scenario({
  // Git and bare Pi are measured in Belay's repository, so that there is only one to generate.
  contestants: [BELAY],
  rounds: 5,
  metrics: {
    add: { label: "20,000 files: `git worktree add` alone, ms" },
    status: { label: "20,000 files: `git status` alone, ms" },
    request: { label: "Call to a worktree writer's first request, ms" },
    requestShare: { label: "The same, % of `git worktree add`", target: { atMost: 20 } },
    ready: { label: "Call to the end of its first `write`, workspace included, ms" },
    result: { label: "Call to its result, landing included, ms" },
    write: { label: "Its second `write`, less bare Pi's, % of `git status`", target: { atMost: 100 } },
    shell: { label: "A direct writer's second `bash`, less bare Pi's, % of `git status`" },
  },
  prepare(stage) {
    const content = (index: number): string => `export const value${index} = ${index};\n`.repeat(30);
    stage.commit(Object.fromEntries(Array.from({ length: FILES }, (_, index) => [pathOf(index), content(index)])));
  },
  async measure(stage) {
    const add = timeGit(stage, "worktree", "add", "--quiet", "--detach", "../worktree");
    stage.git("worktree", "remove", "--force", "../worktree");
    // The first one may have to refresh the index.
    stage.git("status");
    const status = timeGit(stage, "status");
    const bare = { write: await inBarePi(stage, "write"), bash: await inBarePi(stage, "bash") };
    const { request, ready, result, call: write } = await inWriter(stage, "worktree", "write");
    const direct = await inWriter(stage, "direct", "bash");
    return {
      add,
      status,
      request,
      requestShare: (100 * request) / add,
      ready,
      result,
      write: (100 * (write - bare.write)) / status,
      shell: (100 * (direct.call - bare.bash)) / status,
    };
  },
});
