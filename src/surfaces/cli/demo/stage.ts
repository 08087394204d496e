import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { textIfExists } from "../../../base/files.ts";
import type { Run } from "../../../contract/run.ts";
import { envWithoutGit, ownGit } from "../../../git/git.ts";
import { spawnPi } from "../../../pi/program.ts";
import { call, ScriptedModel, say } from "../../../testing/index.ts";

async function outputOf(child: ChildProcess): Promise<{ code: number; out: string; err: string }> {
  const read = (stream: NodeJS.ReadableStream | null): Promise<string> | string => (stream ? text(stream) : "");
  const [out, err, [code]] = await Promise.all([read(child.stdout), read(child.stderr), once(child, "exit")]);
  return { code, out, err };
}

/** A throwaway repository and Pi folder with a scripted model. The user's own Pi set-up is not touched. */
export async function buildStage(packageRoot: string, files: Record<string, string>) {
  const model = await ScriptedModel.start();
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-demo-")));
  const repo = join(folder, "shop");
  const env = { ...envWithoutGit(), ...model.install(join(folder, "pi")) };
  const inRepo: SpawnOptions = { cwd: repo, env, stdio: ["ignore", "pipe", "pipe"] };

  const git = async (...args: string[]): Promise<string> => (await ownGit(args, { cwd: repo })).toString();
  const read = (path: string): string | undefined => textIfExists(join(repo, path));

  function write(path: string, content: string): void {
    mkdirSync(dirname(join(repo, path)), { recursive: true });
    writeFileSync(join(repo, path), content);
  }

  /** Has a parent in the real Pi make one `belay_delegate` call. */
  async function delegate(prompt: string, tasks: object[]): Promise<Run[]> {
    model.on(prompt, call("belay_delegate", { tasks }), say("Done."));
    const { out, err } = await outputOf(spawnPi(packageRoot, ["--mode", "json", "-p", prompt], inRepo));
    const events = out.split("\n").flatMap((line) => (line.startsWith("{") ? JSON.parse(line) : []));
    const result = events.find(({ type }) => type === "tool_execution_end")?.result;
    if (!result?.details?.runs?.length) throw new Error(`Pi did not delegate. ${result?.content?.[0]?.text ?? err}`);
    return result.details.runs;
  }

  /** Runs the real `belay` binary. */
  async function belay<Result = Run>(...args: string[]): Promise<Result> {
    const bin = join(packageRoot, "bin", "belay.js");
    const { code, out, err } = await outputOf(spawn(process.execPath, [bin, ...args, "--json"], inRepo));
    if (code !== 0) throw new Error(`"belay ${args.join(" ")}" ended with exit code ${code}. ${err}`);
    return JSON.parse(out);
  }

  async function remove(): Promise<void> {
    await model.close();
    rmSync(folder, { recursive: true, force: true });
  }

  try {
    for (const [path, content] of Object.entries(files)) write(path, content);
    await git("init", "--quiet");
    await git("add", ".");
    // These outrank the user's own settings, so that the demo's commits need no identity or key of theirs.
    const settings = { "user.name": "Demo", "user.email": "demo@localhost", "commit.gpgSign": "false" };
    for (const setting of Object.entries(settings)) await git("config", ...setting);
    await git("commit", "--quiet", "-m", "Start");
    return { model, git, read, write, delegate, belay, remove };
  } catch (error) {
    await remove();
    throw error;
  }
}

export type Stage = Awaited<ReturnType<typeof buildStage>>;
