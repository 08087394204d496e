export const DAY_MS = 86_400_000;
const UNITS: Record<string, number> = { ms: 1, s: 1000, sec: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: DAY_MS };

/** A time such as "90s", or NaN. A bare number is milliseconds, as everywhere in Belay. */
export function millisecondsIn(text: string): number {
  const [, amount, unit = "ms"] = /^(\d+(?:\.\d+)?)\s*([a-z]+)?$/.exec(text.trim().toLowerCase()) ?? [];
  return Math.ceil(Number(amount) * Number(UNITS[unit]));
}
