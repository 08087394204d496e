import { confine, type Sandbox } from "./sandbox.ts";
import type { View } from "./view.ts";

/** Where an isolated run's commands run: in its view and, if it has one, in its sandbox. */
export interface Enclosure {
  view: View;
  /** The view adds its own folders. */
  sandbox?: Omit<Sandbox, "writable" | "setEnv">;
}

export interface Invocation {
  argv: readonly string[];
  /** A folder of the workspace, if there is one. */
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** What to spawn. */
export interface Launch extends Invocation {
  /** Must be called once the command has ended. */
  end(hasFailed: boolean): Promise<void>;
}

/** Readies the view and the sandbox for one command. */
export async function launchIn(
  { view, sandbox }: Enclosure,
  command: Invocation,
  signal?: AbortSignal,
): Promise<Launch> {
  const hasNetwork = Boolean(sandbox?.settings.network);
  const placement = await view.enter({
    command: command.argv.join(" "),
    isConfined: sandbox !== undefined,
    hasNetwork,
    env: command.env,
    signal,
  });
  const { writable, readable, hidden, cacheEnv } = placement;
  const cwd = placement.folderOf(command.cwd);
  const env = { ...placement.moved(command.env), ...cacheEnv };
  const aroundView = sandbox && {
    ...sandbox,
    writable,
    readable: [...sandbox.readable, ...readable],
    hidden: [...sandbox.hidden, ...hidden],
    setEnv: cacheEnv,
  };
  try {
    const confined = aroundView && (await confine(aroundView, command.argv, cwd, env));
    return {
      argv: [...placement.prefix(cwd), ...(confined ?? command).argv],
      cwd: command.cwd,
      env: confined?.env ?? env,
      async end(hasFailed) {
        await confined?.end();
        await placement.leave(hasFailed);
      },
    };
  } catch (error) {
    await placement.leave(false);
    throw error;
  }
}
