import type { Contestant } from "./contestants.ts";
import type { Stage } from "./stage.ts";

/** The most that Belay's median may be: a figure, that much over the other build's median, or a multiple of a median. */
export type Target =
  { atMost: number } | { overOtherBuild: number } | { times: number; of: "bare Pi" | "the floor" | "the best peer" };

export interface Metric {
  label: string;
  target?: Target | readonly Target[];
  /** Decimal places to show. Default: none. */
  decimals?: number;
}

export const AS_THE_BEST_PEER: Target = { times: 1, of: "the best peer" };

/** One round's figures, by metric. */
export type Sample<Key extends string = string> = Record<Key, number | undefined>;

export interface Scenario<Key extends string = string, Player extends Contestant = Contestant, Setup = unknown> {
  contestants: readonly Player[];
  metrics: Record<Key, Metric>;
  /** `--rounds` overrides it. */
  rounds: number;
  /** Contestants so slow here that they sit out all but the first few rounds. */
  slow?: readonly Contestant[];
  /** False if it needs no unmeasured round first, or `prepare` warms up in a cheaper way. */
  warmUp?: false;
  /** Why it cannot run on this machine. */
  skip?: string;
  /** Fills a contestant's stage, once. */
  prepare?(stage: Stage): Setup | Promise<Setup>;
  /** Throws if the contestant did not do the work, so that a failure never passes for speed. */
  measure(stage: Stage, contestant: Player, setup: Setup): Promise<Sample<Key>>;
  /** Ends what `prepare` started. */
  finish?(setup: Setup): Promise<void>;
}

/** Checks a scenario's samples against its metrics. */
export const scenario = <Key extends string, Player extends Contestant, Setup>(
  definition: Scenario<Key, Player, Setup>,
): Scenario => definition;
