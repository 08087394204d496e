import { type ChildProcess, spawn } from "node:child_process";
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
export class Stage {
  readonly model: ScriptedModel;
  readonly #packageRoot: string;
  readonly #folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-demo-")));
  readonly #repo = join(this.#folder, "shop");
  readonly #env: NodeJS.ProcessEnv;

  private constructor(packageRoot: string, model: ScriptedModel) {
    this.#packageRoot = packageRoot;
    this.model = model;
    this.#env = { ...envWithoutGit(), ...model.install(join(this.#folder, "pi")) };
  }

  static async build(packageRoot: string, files: Record<string, string>): Promise<Stage> {
    const stage = new Stage(packageRoot, await ScriptedModel.start());
    try {
      for (const [path, content] of Object.entries(files)) stage.write(path, content);
      await stage.git("init", "--quiet");
      await stage.git("add", ".");
      await stage.git("-c", "user.name=Demo", "-c", "user.email=demo@localhost", "commit", "--quiet", "-m", "Start");
      return stage;
    } catch (error) {
      await stage.remove();
      throw error;
    }
  }

  async git(...args: string[]): Promise<string> {
    return (await ownGit(args, { cwd: this.#repo })).toString();
  }

  write(path: string, content: string): void {
    mkdirSync(dirname(join(this.#repo, path)), { recursive: true });
    writeFileSync(join(this.#repo, path), content);
  }

  read(path: string): string | undefined {
    return textIfExists(join(this.#repo, path));
  }

  /** Has a parent in the real Pi make one `belay_delegate` call. */
  async delegate(prompt: string, tasks: object[]): Promise<Run[]> {
    this.model.on(prompt, call("belay_delegate", { tasks }), say("Done."));
    const pi = spawnPi(this.#packageRoot, ["--mode", "json", "-p", prompt], {
      cwd: this.#repo,
      env: this.#env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const { out, err } = await outputOf(pi);
    const events = out.split("\n").flatMap((line) => (line.startsWith("{") ? JSON.parse(line) : []));
    const result = events.find(({ type }) => type === "tool_execution_end")?.result;
    if (!result?.details?.runs?.length) throw new Error(`Pi did not delegate. ${result?.content?.[0]?.text ?? err}`);
    return result.details.runs;
  }

  /** Runs the real `belay` binary. */
  async belay<Result = Run>(...args: string[]): Promise<Result> {
    const bin = join(this.#packageRoot, "bin", "belay.js");
    const { code, out, err } = await outputOf(
      spawn(process.execPath, [bin, ...args, "--json"], {
        cwd: this.#repo,
        env: this.#env,
        stdio: ["ignore", "pipe", "pipe"],
      }),
    );
    if (code !== 0) throw new Error(`"belay ${args.join(" ")}" ended with exit code ${code}. ${err}`);
    return JSON.parse(out);
  }

  async remove(): Promise<void> {
    await this.model.close();
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
