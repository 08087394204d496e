import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { ModelRequest, Step } from "../../src/testing/index.ts";
import { asTask } from "../requests.ts";
import type { Stage } from "../stage.ts";
import { Parent, Turn } from "./parent.ts";
import type { Job, Product } from "./products.ts";

interface Child {
  task: string;
  requests: ModelRequest[];
}

/** All that a trial can do and see. It hides which product is playing, so a trial cannot judge one by other rules. */
export class Scene {
  readonly stage: Stage;
  /** The path of the user's checkout. */
  readonly checkout: string;
  /** The product's names for the options that the trial's jobs have used. */
  readonly optionsUsed = new Set<string>();
  readonly #product: Product;
  readonly #turns: Turn[] = [];
  #parent: Parent | undefined;
  #children = 0;

  constructor(stage: Stage, product: Product) {
    this.stage = stage;
    this.checkout = stage.sh("pwd").trim();
    this.#product = product;
  }

  /** What the parent's model was sent, turn by turn. */
  get transcript(): string {
    return this.#turns.map(({ heard }) => heard.slice(0, 3000)).join("\n---\n");
  }

  /** Scripts a child's model. */
  child(...steps: Step[]): Child {
    const task = `Do job ${++this.#children}.`;
    return { task, requests: this.stage.model.on(asTask(task), ...steps) };
  }

  async #send(...args: Parameters<Parent["send"]>): Promise<Turn> {
    this.#parent ??= new Parent(this.stage);
    const turn = await this.#parent.send(...args);
    this.#turns.push(turn);
    return turn;
  }

  delegate({ task }: Child, job: Omit<Job, "task"> = {}): Promise<Turn> {
    const product = this.#product;
    if (job.check) this.optionsUsed.add(product.optionNames.check);
    if (job.limitMs) this.optionsUsed.add(product.optionNames.limitMs);
    return this.#send(product.start({ task, ...job }), job.check ? product.checkedResult : undefined);
  }

  /** Starts a background child from `pi -p`. `ended` settles when that Pi has. */
  delegateInPrintMode({ task }: Child): { turn: Turn; ended: Promise<unknown> } {
    const turn = new Turn(this.stage, this.#product.start({ task, background: true }));
    this.#turns.push(turn);
    return { turn, ended: this.stage.pi(turn.prompt) };
  }

  /** Replaces Pi with one that can only read and delegate. */
  async restartReadOnly(): Promise<void> {
    await this.quit();
    this.#parent = new Parent(this.stage, ["--tools", `read,grep,find,ls,${this.#product.tool}`]);
  }

  recover(launch: Turn): Promise<Turn> {
    return this.#send(this.#product.recover(launch.heard));
  }

  /** Says whether the product has a call for it. */
  async undo(): Promise<boolean> {
    if (this.#product.undo) await this.#send(this.#product.undo);
    return Boolean(this.#product.undo);
  }

  /** The next call starts Pi again. */
  async quit(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    await this.#parent?.end(signal);
    this.#parent = undefined;
  }

  /** A file of the checkout, or nothing if it is missing. */
  read(path: string): string {
    return existsSync(join(this.checkout, path)) ? this.stage.read(path) : "";
  }

  /** Where the line `text` of a project's file is now. A transcript that quotes it does not count. */
  placeOf(path: string, text: string): "the checkout" | "a branch" | "a patch" | "a leftover worktree" | undefined {
    if (this.read(path).includes(text)) return "the checkout";
    if (this.stage.git("log", "--branches", "--patch", "--", path).includes(`+${text}`)) return "a branch";
    const files = readdirSync(this.stage.root, { recursive: true, withFileTypes: true }).filter((file) =>
      file.isFile(),
    );
    const isIn = (isNamed: (name: string) => boolean, wanted: string): boolean =>
      files.some(({ parentPath, name }) => isNamed(name) && readFileSync(join(parentPath, name)).includes(wanted));
    if (isIn((name) => /\.(patch|diff)$/.test(name), `+${text}`)) return "a patch";
    return isIn((name) => name === basename(path), text) ? "a leftover worktree" : undefined;
  }
}
