import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import type { ScriptedModel } from "../src/testing/index.ts";
import { mount, unmount } from "./disk.ts";
import type { Mode } from "./plan.ts";
import { installRecorder } from "./verify.ts";

export const PACKAGE = dirname(import.meta.dirname);
const BIN = join(PACKAGE, "node_modules", ".bin");
export const PI = realpathSync(join(BIN, "pi"));
export const BELAY = join(PACKAGE, "bin", "belay.js");
export const PI_SETTINGS = { retry: { baseDelayMs: 10, maxRetries: 2 } };

/** A run as `--json` prints it. Written out here, so that the judge shares no code with the judged. */
export interface Run {
  id: string;
  name: string;
  mode: Mode;
  model: string;
  status: string;
  reason?: string;
  error?: string;
  answer: string;
  changes: { state: string; files: string[]; shared?: string[] };
  evidence: { check: string; ok: boolean }[];
  checkpoint?: { repo: string; commit: string };
  workspace?: string;
  usage: { ms: number };
}

export const isActive = ({ status }: Pick<Run, "status">): boolean => status === "queued" || status === "running";

export function put(file: string, text: string | Buffer): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

/** One round's machine. The checkout and all that Belay stores share a disk; the parents' sessions are beside it. */
export class Stage {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "belay-soak-")));
  readonly disk = join(this.root, "disk");
  readonly checkout = join(this.disk, "project");
  readonly home = join(this.disk, "home");
  readonly env: NodeJS.ProcessEnv;
  readonly agentDir = join(this.home, ".pi", "agent");
  readonly #began = performance.now();
  readonly #log: string[] = [];

  constructor(model: ScriptedModel) {
    mkdirSync(this.disk);
    mount(this.disk);
    this.env = {
      PATH: [installRecorder(this.root), dirname(process.execPath), BIN, process.env.PATH].join(delimiter),
      HOME: this.home,
      TMPDIR: tmpdir(),
      // Where Pi keeps its own. It saves the CLI part of its start.
      NODE_COMPILE_CACHE: join(tmpdir(), "node-compile-cache"),
      LANG: "C.UTF-8",
      ...model.install(this.agentDir, PI_SETTINGS),
    };
    const providers = { scripted: model.provider(), other: model.provider(["spare"]) };
    put(join(this.agentDir, "models.json"), JSON.stringify({ providers }));
    put(join(this.home, ".gitconfig"), "[user]\nname = Soak\nemail = soak@localhost\n");
  }

  configure(settings: object): void {
    put(join(this.agentDir, "belay.json"), JSON.stringify(settings));
  }

  log(text: string): void {
    this.#log.push(`${Math.round(performance.now() - this.#began)} ${text}`);
  }

  async run(program: string, ...args: string[]): Promise<string> {
    const options = { cwd: this.checkout, env: this.env, timeout: 120_000 };
    const { stdout, stderr } = await promisify(execFile)(program, args, options);
    if (stderr) this.log(stderr);
    return stdout;
  }

  /** Like any start of Belay, this first recovers what has crashed. */
  async listRuns(): Promise<Run[]> {
    const text = await this.run(process.execPath, BELAY, "ls", "--json");
    const runs: Run[] = JSON.parse(text);
    for (const run of runs) this.log(`ls: ${JSON.stringify(run)}`);
    return runs;
  }

  /** Leaves the log and a copy of the disk in `root`. */
  keep(): void {
    put(join(this.root, "log"), `${this.#log.join("\n")}\n`);
    if (existsSync(this.disk)) cpSync(this.disk, join(this.root, "copy"), { recursive: true, verbatimSymlinks: true });
    unmount(this.disk);
  }

  remove(): void {
    unmount(this.disk);
    rmSync(this.root, { recursive: true, force: true });
  }
}
