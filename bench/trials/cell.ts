import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ScriptedModel } from "../../src/testing/index.ts";
import { messageOf } from "../../src/text/plain.ts";
import { withSharedCache } from "../../test/support/pi-subagents.ts";
import { Stage } from "../stage.ts";
import type { Product, Remedy } from "./products.ts";
import { Scene } from "./scene.ts";
import type { Outcome, Trial } from "./trial.ts";

export interface Cell {
  verdict: "Passed" | "Failed" | "No such feature" | "Error";
  /** The cell as the table shows it. */
  text: string;
  /** What the parent's model was sent, and the cause of an error. */
  log: string;
}

/** Plays a trial on a machine of its own, which is removed afterwards. */
async function playOnce(trial: Trial, product: Product, log: string[], remedy?: Remedy) {
  const root = withSharedCache(realpathSync(mkdtempSync(join(tmpdir(), "belay-trial-"))));
  const model = await ScriptedModel.start();
  let scene: Scene | undefined;
  try {
    const stage = new Stage(root, model, product);
    stage.commit({ "README.md": "A project.\n", ...trial.files });
    remedy?.configure(stage);
    scene = new Scene(stage, product);
    const outcome: Outcome = await trial.play(scene);
    return { ...outcome, options: [...scene.optionsUsed, ...(remedy ? [remedy.name] : [])] };
  } finally {
    log.push(scene?.transcript ?? "");
    await model.close();
    await scene?.quit();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Plays with the default settings, and then, if that went badly, with the product's setting for the job. */
export async function playCell(name: string, trial: Trial, product: Product): Promise<Cell> {
  const log: string[] = [];
  try {
    const first = await playOnce(trial, product, log);
    const remedy = first.isGood ? undefined : product.remedies[name];
    const { isGood, seen, options } = remedy ? await playOnce(trial, product, log, remedy) : first;
    const isLacking = trial.feature !== undefined && product.lacks.includes(trial.feature);
    const verdict = isGood ? "Passed" : isLacking ? "No such feature" : "Failed";
    const named = options.length ? ` (with ${options.map((option) => `\`${option}\``).join(" and ")})` : "";
    const without = remedy ? `. Without \`${remedy.name}\`, ${first.seen}.` : "";
    return { verdict, text: `**${verdict}**${named}: ${seen}${without}`, log: log.join("\n---\n") };
  } catch (error) {
    return { verdict: "Error", text: "**Error**", log: [messageOf(error), ...log].join("\n---\n") };
  }
}
