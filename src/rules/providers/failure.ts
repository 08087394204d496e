// What a failed request to a model means, since each cause has another way out.
import { type Headers, limitEnd } from "./limit-end.ts";

/** A failed request, as Pi shows it. Some transports give no status or headers. */
export interface ProviderFailure {
  message: string;
  /** More of what the provider sent. */
  detail?: string;
  status?: number;
  headers?: Headers;
  /** For how long Pi would go on trying by itself. */
  retriesForMs: number;
}

/**
 * A `limit` ends by itself, later than Pi's own retries reach. A `throttle` may pass within them. An `outage` is the
 * provider's fault, and an empty `balance` lasts until someone pays. No other model would mend a bad `request`.
 */
export interface Cause {
  kind: "limit" | "throttle" | "outage" | "balance" | "request";
  endsAt?: number;
}

// Google's text for any quota mentions billing, in the same words as OpenAI's for an empty balance. So the codes decide.
const BALANCE =
  /insufficient[_ ](quota|credits?|balance|funds)|credit balance is too low|credits are depleted|out of (extra usage|credits)|billing[_ ](hard[_ ]limit|not[_ ]active)|usage_not_included|key limit exceeded|limit: 0\b/i;
const LIMIT =
  /usage.?limit|(daily|weekly|monthly|hour) (limit|quota)|per.?(day|week|month)|reached (your|today's) .{0,60}(allowance|limit)|allowance reached|quota will reset/i;
const THROTTLE = /rate.?limit|too many requests|resource.?exhausted|throttl|quota exceeded|retry delay/i;
const OUTAGE =
  /overloaded|unavailable|at capacity|high demand|server.?error|internal.?error|api_error|provider returned (an )?error|connection.?(error|refused|reset|closed)|fetch failed|network.?error|timed? out|ECONN|ENOTFOUND/i;

export function causeOf(failure: ProviderFailure, now: number): Cause {
  const { detail = "", status: given, headers = {}, retriesForMs } = failure;
  const message = `${failure.message.slice(0, 8000)} ${detail.slice(0, 8000)}`;
  // An error in the middle of a stream comes after the status 200.
  const status = given && given >= 400 ? given : Number(/^(?:[\w ]{0,30}\()?([45]\d\d)\b/.exec(message)?.[1]);
  const isPlanSpent = headers["anthropic-ratelimit-unified-status"] === "rejected";
  if (!isPlanSpent && (status === 402 || BALANCE.test(message))) return { kind: "balance" };
  const isLimit = isPlanSpent || (LIMIT.test(message) && !(status >= 500));
  if (!isLimit && status !== 429 && (status || !THROTTLE.test(message)))
    return { kind: status >= 500 || (!status && OUTAGE.test(message)) ? "outage" : "request" };
  const endsAt = limitEnd(headers, message, now);
  return { kind: isLimit || (endsAt ?? now) - now > retriesForMs ? "limit" : "throttle", endsAt };
}
