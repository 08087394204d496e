import type { Contestant } from "./contestants.ts";
import type { Stage } from "./stage.ts";

export interface Metric {
  label: string;
  /** The most that Belay's median may be: a figure, or a multiple of the baseline's median. */
  target?: { atMost: number } | { ratio: number };
}

/** One round's figures, by metric. */
export type Sample<Key extends string = string> = Record<Key, number | undefined>;

export interface Scenario<Key extends string = string, Player extends Contestant = Contestant> {
  /** The first is the baseline for ratios. */
  contestants: readonly Player[];
  metrics: Record<Key, Metric>;
  /** Its figures never vary, so one round is enough and there are no ratios to show. */
  exact?: boolean;
  /** For a scenario whose rounds are slow. `--rounds` overrides it. */
  rounds?: number;
  /** Fills a contestant's project folder, once, before the warm-up. It may give a function that ends what it started. */
  prepare?(stage: Stage, root: string): unknown;
  /** Why it cannot run on this machine. */
  skip?: string;
  /** Throws if the contestant did not do the work, so that a failure never passes for speed. */
  measure(stage: Stage, contestant: Player): Promise<Sample<Key>>;
}

/** Checks a scenario's samples against its metrics. */
export const scenario = <Key extends string, Player extends Contestant>(definition: Scenario<Key, Player>): Scenario =>
  definition;
