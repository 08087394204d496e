import { BELAY, type Contestant } from "./contestants.ts";
import type { Metric, Sample, Scenario } from "./scenario.ts";

export interface Result {
  scenario: Scenario;
  samples: Map<Contestant, Sample[]>;
}

const whole = (value: number): string => Math.round(value).toLocaleString("en-US");
const row = (cells: string[]): string => `| ${cells.join(" | ")} |`;

function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  const [below = Number.NaN, above = Number.NaN] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

function figure(values: readonly number[], baseline?: number): string {
  if (!values.length) return "";
  const [low, high] = [whole(quantile(values, 0.25)), whole(quantile(values, 0.75))];
  const median = quantile(values, 0.5);
  const spread = low === high ? "" : ` (${low}–${high})`;
  return `${whole(median)}${spread}${baseline ? `, ${(median / baseline).toFixed(2)}×` : ""}`;
}

function verdict({ target }: Metric, median: number, baseline: number): string {
  if (!target) return "";
  const [limit, text] =
    "ratio" in target
      ? [target.ratio * baseline, `${target.ratio.toFixed(2)}×`]
      : [target.atMost, whole(target.atMost)];
  return `at most ${text}: ${median <= limit ? "met" : "**missed**"}`;
}

/** A Markdown table with a row for each metric and a column for each contestant. */
export function table(results: readonly Result[]): string {
  const columns = [...new Set(results.flatMap(({ scenario }) => scenario.contestants))];
  const header = ["", ...columns.map(({ name }) => name), "Belay's target"];
  const rows = results.flatMap(({ scenario, samples }) =>
    Object.entries(scenario.metrics).map(([key, metric]) => {
      const valuesOf = (contestant?: Contestant): number[] =>
        (contestant && samples.get(contestant))?.flatMap((sample) => sample[key] ?? []) ?? [];
      const [first] = scenario.contestants;
      const baseline = quantile(valuesOf(first), 0.5);
      const figures = columns.map((contestant) =>
        figure(valuesOf(contestant), contestant === first || scenario.exact ? undefined : baseline),
      );
      return [metric.label, ...figures, verdict(metric, quantile(valuesOf(BELAY), 0.5), baseline)];
    }),
  );
  return [header, header.map(() => "---"), ...rows].map(row).join("\n");
}
