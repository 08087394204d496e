import { execFileSync, spawnSync } from "node:child_process";
import { expect } from "vitest";
import { isRunning } from "./commands.ts";
import { test as base, PACKAGE, PI, type World } from "./fake/embedded.ts";

interface Size {
  columns?: number;
  rows?: number;
}

/** Each look at the screen starts a tmux client. */
const LOOK_MS = 100;

let servers = 0;

/** A program in a real terminal: a tmux server of its own, on a socket inside the world. */
export class Terminal {
  readonly pid: number;
  readonly #world: World;
  readonly #server: string[];

  constructor(world: World, command: string[], { columns = 120, rows = 40 }: Size = {}) {
    const config = world.agent.write(
      "tmux.conf",
      "set -s escape-time 0\nset -s extended-keys on\nset -g status off\nset -g remain-on-exit on\n",
    );
    this.#world = world;
    this.#server = ["-u", "-S", `${world.root}/tmux-${++servers}`, "-f", config];
    this.#tmux("new-session", "-d", "-x", `${columns}`, "-y", `${rows}`, ...command);
    this.pid = Number(this.#tmux("display-message", "-p", "#{pane_pid}"));
  }

  #tmux(...args: string[]) {
    const { env, repo } = this.#world;
    return execFileSync("tmux", [...this.#server, ...args], { env, cwd: repo.root, encoding: "utf8" });
  }

  screen({ colours = false } = {}) {
    return this.#tmux("capture-pane", "-p", ...(colours ? ["-e"] : []));
  }

  /** Waits until the screen holds this, and returns the screen. */
  async shows(wanted: string | RegExp) {
    let screen = "";
    const read = () => {
      screen = this.screen();
      return screen;
    };
    await expect.poll(read, { interval: LOOK_MS }).toMatch(wanted);
    return screen;
  }

  /** Keys by tmux's names: "Enter", "Escape", "Down", "C-c", "q". */
  keys(...keys: string[]) {
    this.#tmux("send-keys", ...keys);
  }

  type(text: string) {
    this.#tmux("send-keys", "-l", "--", text);
  }

  resize(columns: number, rows: number) {
    this.#tmux("resize-window", "-x", `${columns}`, "-y", `${rows}`);
  }

  async close() {
    this.#tmux("kill-server");
    await expect.poll(() => isRunning(this.pid)).toBe(false);
  }
}

/** `openPi(args, size)` starts Pi with Belay in a terminal, which is closed when the test ends. */
export const test = base.extend<{ openPi: (args?: string[], size?: Size) => Terminal }>({
  openPi: async ({ world, skip }, use) => {
    skip(Boolean(spawnSync("tmux", ["-V"]).error), "tmux is not installed");
    const opened: Terminal[] = [];
    await use((args = [], size = {}) => {
      const terminal = new Terminal(world, [process.execPath, PI, "-e", PACKAGE, ...args], size);
      opened.push(terminal);
      return terminal;
    });
    await Promise.all(opened.map((terminal) => terminal.close()));
  },
});
