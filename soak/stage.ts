import { execFile } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import type { ScriptedModel } from "../src/testing/index.ts";
import { mount, unmount } from "./disk.ts";
import type { Mode } from "./plan.ts";

export const PACKAGE = dirname(import.meta.dirname);
const BIN = join(PACKAGE, "node_modules", ".bin");
export const PI = realpathSync(join(BIN, "pi"));

/** A run as `--json` prints it. Written out here, so that the judge shares no code with the judged. */
export interface Run {
  id: string;
  name: string;
  mode: Mode;
  status: string;
  reason?: string;
  error?: string;
  answer: string;
  changes: { state: string; files: string[] };
  checkpoint?: { repo: string; commit: string };
  workspace?: string;
  usage: { ms: number };
}

export const isActive = ({ status }: Pick<Run, "status">): boolean => status === "queued" || status === "running";

export function put(file: string, text: string): void {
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
  readonly #agentDir = join(this.home, ".pi", "agent");
  readonly #began = performance.now();
  readonly #log: string[] = [];

  constructor(model: ScriptedModel) {
    mkdirSync(this.disk);
    mount(this.disk);
    this.env = {
      PATH: [dirname(process.execPath), BIN, process.env.PATH].join(delimiter),
      HOME: this.home,
      TMPDIR: tmpdir(),
      LANG: "C.UTF-8",
      ...model.install(this.#agentDir, { retry: { baseDelayMs: 10, maxRetries: 2 } }),
    };
    put(join(this.home, ".gitconfig"), "[user]\nname = Soak\nemail = soak@localhost\n");
  }

  async createProject(files: Record<string, string>): Promise<void> {
    for (const [file, text] of Object.entries(files)) put(join(this.checkout, file), text);
    await this.run("sh", "-c", "git init --quiet --template= && git add --all && git commit --quiet -m Start");
  }

  configure(settings: object): void {
    put(join(this.#agentDir, "belay.json"), JSON.stringify(settings));
  }

  log(text: string): void {
    this.#log.push(`${Math.round(performance.now() - this.#began)} ${text}`);
  }

  async run(program: string, ...args: string[]): Promise<string> {
    const options = { cwd: this.checkout, env: this.env, timeout: 60_000 };
    const { stdout, stderr } = await promisify(execFile)(program, args, options);
    if (stderr) this.log(stderr);
    return stdout;
  }

  /** Like any start of Belay, this first recovers what has crashed. */
  async listRuns(): Promise<Run[]> {
    const text = await this.run(process.execPath, join(PACKAGE, "bin", "belay.js"), "ls", "--json");
    const runs: Run[] = JSON.parse(text);
    for (const run of runs) this.log(`ls: ${JSON.stringify(run)}`);
    return runs;
  }

  /** The runs as they are stored. They time the round and count faults, and judge nothing. */
  #stored(): (Run & { after?: string[] })[] {
    const folder = join(this.#agentDir, "belay", "runs");
    return (existsSync(folder) ? readdirSync(folder) : []).flatMap((id) => {
      try {
        return JSON.parse(readFileSync(join(folder, id, "run.json"), "utf8"));
      } catch {
        // It is just being made.
        return [];
      }
    });
  }

  activeNames(): string[] {
    return this.#stored().flatMap((run) => (isActive(run) ? run.name : []));
  }

  /** With the blocked runs whose dependencies have all landed, which are about to be active. */
  busyNames(): string[] {
    const runs = this.#stored();
    const landed = runs.filter(({ status, changes }) => status === "completed" && /none|applied/.test(changes.state));
    const isReady = (after: string[] = []): boolean => after.every((id) => landed.some((run) => run.id === id));
    return runs.flatMap((run) => (isActive(run) || (run.reason === "blocked" && isReady(run.after)) ? run.name : []));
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
