// When a usage limit ends, as each provider says it. Times are milliseconds since 1970.
import { DAY_MS } from "../../contract/values.ts";

export type Headers = Readonly<Record<string, string | undefined>>;

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS, w: 7 * DAY_MS };
const SPAN_PART =
  /(\d+(?:\.\d+)?) ?(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?)(?![a-z])/gi;
const SPAN_IN_WORDS = new RegExp(
  `(?:(?:again|retry|resets?|available) (?:in|after) (?:about )?~?|retryDelay[\\\\": ]+|Server requested )((?:${SPAN_PART.source}(?:,? (?:and )?)?)+)`,
  "i",
);
/** No provider's window is longer than a month, so a later end is a misreading. */
const LONGEST_MS = 32 * DAY_MS;

/** "6m0s", "1.5 seconds" or "3h 20m". NaN if it is none. */
function spanOf(text = ""): number {
  const parts = [...text.toLowerCase().matchAll(SPAN_PART)];
  const unitOf = (name = ""): number => UNITS[/^(ms|milli)/.test(name) ? "ms" : name.charAt(0)] ?? Number.NaN;
  return parts.length ? parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * unitOf(unit), 0) : Number.NaN;
}

/** A date, a span, or a number, whose size tells seconds from now, seconds since 1970 and milliseconds since 1970 apart. */
function momentOf(text: string | undefined, now: number): number {
  if (!text?.trim()) return Number.NaN;
  const number = Number(text);
  if (Number.isFinite(number)) return number > 1e11 ? number : number > 1e9 ? number * 1000 : now + number * 1000;
  return /\d{4}.*\d:\d/.test(text) ? Date.parse(text) : now + spanOf(text);
}

/** Each window has a header that says how much of it is left, and one that says when it is renewed. */
function resetOfSpentWindow(name: string, value: string, headers: Headers): string | undefined {
  if (name.includes("remaining")) return Number(value) === 0 ? headers[name.replace("remaining", "reset")] : undefined;
  // Anthropic also calls its paid extra usage "rejected" whenever that is switched off.
  if (/^anthropic-ratelimit-unified-(?!overage).*status$/.test(name))
    return value === "rejected" ? headers[name.replace(/status$/, "reset")] : undefined;
  const [, window] = /^(x-codex-.*)-used-percent$/.exec(name) ?? [];
  if (!window || Number(value) < 100) return undefined;
  return headers[`${window}-reset-at`] ?? headers[`${window}-reset-after-seconds`];
}

function nextMidnightIn(timeZone: string, now: number): number {
  const clock = new Date(now).toLocaleTimeString("en-GB", { timeZone }).split(":").map(Number);
  const [hours = 0, minutes = 0, seconds = 0] = clock;
  return now + DAY_MS - ((hours * 60 + minutes) * 60 + seconds) * 1000;
}

/** Undefined if the provider does not say. The more exact sources come first. */
export function limitEnd(headers: Headers, message: string, now: number): number | undefined {
  const inMessage = (pattern: RegExp): string | undefined => pattern.exec(message)?.[1];
  const windows = Object.entries(headers).map(([name, value = ""]) =>
    momentOf(resetOfSpentWindow(name, value, headers), now),
  );
  const [, day, time = "00:00"] = /regain access on (\d{4}-\d\d-\d\d)(?: at (\d\d:\d\d) UTC)?/.exec(message) ?? [];
  const candidates = [
    // With a daily quota, Google's `retryDelay` is only the rest of the present minute.
    /PerDayPerProject/.test(message) ? nextMidnightIn("America/Los_Angeles", now) : Number.NaN,
    now + Number(headers["retry-after-ms"] ?? Number.NaN),
    momentOf(headers["retry-after"], now),
    Math.max(...windows.filter(Number.isFinite)),
    momentOf(inMessage(/(?:resets_at|resets_in_seconds|x-ratelimit-reset)[\\": ]+(\d+)/i), now),
    Date.parse(`${day}T${time}Z`),
    now + spanOf(inMessage(SPAN_IN_WORDS)),
  ];
  const end = candidates.find((candidate) => Math.abs(candidate - now) <= LONGEST_MS);
  return end === undefined ? undefined : Math.ceil(Math.max(now, end));
}
