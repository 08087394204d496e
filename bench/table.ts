import { BARE, BELAY, type Contestant, EVERYONE, FLOOR, OTHER, PEERS } from "./contestants.ts";
import type { Result } from "./play.ts";
import type { Metric, Target } from "./scenario.ts";
import { median, quantile } from "./statistics.ts";

const row = (cells: string[]): string => `| ${cells.join(" | ")} |`;
const shown = (value: number, decimals = 0): string =>
  value.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });

function figure(values: readonly number[], { decimals }: Metric): string {
  if (!values.length) return "";
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => shown(quantile(values, share), decimals));
  return `${middle}${low === high ? "" : ` (${low}–${high})`}`;
}

const RIVALS = { "bare Pi": [BARE], "the floor": [FLOOR], "the best peer": PEERS };

function verdict(target: Target, valuesOf: (contestant: Contestant) => number[]): string {
  const own = median(valuesOf(BELAY));
  const judged = (limit: number): string => {
    if (Number.isNaN(own) || Number.isNaN(limit)) return "not measured";
    return own <= limit ? "met" : "**missed**";
  };
  if ("atMost" in target) return `at most ${target.atMost.toLocaleString("en-US")}: ${judged(target.atMost)}`;
  if ("overOtherBuild" in target)
    return `at most ${target.overOtherBuild} over ${OTHER.name}: ${judged(median(valuesOf(OTHER)) + target.overOtherBuild)}`;
  const rivals = RIVALS[target.of].map(valuesOf).filter(({ length }) => length);
  const best = rivals.length ? Math.min(...rivals.map(median)) : Number.NaN;
  const reached = Number.isNaN(own / best) ? "" : `, at ${shown(own / best, 2)}×`;
  return `at most ${shown(target.times, 2)}× ${target.of}: ${judged(target.times * best)}${reached}`;
}

/** A Markdown table with a row for each metric and a column for each contestant. */
export function table(results: readonly Result[]): string {
  const columns = EVERYONE.filter((contestant) => results.some(({ samples }) => samples.has(contestant)));
  const header = ["", ...columns.map(({ name }) => name), "Belay's target"];
  const rows = results.flatMap(({ scenario, samples }) =>
    Object.entries(scenario.metrics).map(([key, metric]) => {
      const valuesOf = (contestant: Contestant): number[] =>
        samples.get(contestant)?.flatMap((sample) => sample[key] ?? []) ?? [];
      const figures = columns.map((contestant) => figure(valuesOf(contestant), metric));
      const verdicts = [metric.target ?? []].flat().map((target) => verdict(target, valuesOf));
      return [metric.label, ...figures, verdicts.join("; ")];
    }),
  );
  return [header, header.map(() => "---"), ...rows].map(row).join("\n");
}
