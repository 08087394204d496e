import { Refusal } from "../contract/refusal.ts";
import { quoted } from "../text/plain.ts";

const UNITS: Record<string, number> = { ms: 1, s: 1000, sec: 1000, m: 60_000, min: 60_000, h: 3_600_000 };

/** A bare number is milliseconds, as `timeoutMs` is. */
export function readDuration(text: string | undefined, option: string): number | undefined {
  if (text === undefined) return undefined;
  const [, amount, unit = "ms"] = /^\s*(\d+(?:\.\d+)?)\s*(ms|s|sec|m|min|h)?\s*$/.exec(text.toLowerCase()) ?? [];
  const ms = Math.ceil(Number(amount) * (UNITS[unit] ?? 1));
  if (ms < 2 ** 31) return ms || undefined;
  throw new Refusal(
    `${option} must be a time such as 90s, 10m, 2h or 5000 (milliseconds), up to 24 days, not ${quoted(text)}.`,
  );
}
