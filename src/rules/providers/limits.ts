// What is known of one provider's usage limits, and what follows from it for the next request.
//
// A probe is one request that finds out whether a limit has ended. While it is out, the others wait for its result.
import { DAY_MS } from "../../contract/values.ts";

export interface KnownLimit {
  seenAt: number;
  /** Its end, or else the time for the next probe. */
  retryAt: number;
  /** True if the provider gave no end. */
  isGuess: boolean;
  failedProbes: number;
  /** False if the provider named the model, so that its other models may still answer. */
  isShared: boolean;
  error: string;
}

export interface ProviderLimits {
  /** By model. */
  limits: Readonly<Record<string, KnownLimit>>;
  /** The models that have answered since a shared limit was found. */
  spared: readonly string[];
}

export const NO_LIMITS: ProviderLimits = { limits: {}, spared: [] };

const PROBE_MS = { least: 60_000, most: 15 * 60_000 };

/** The limit that may stand in a model's way. One that ended a day ago says nothing. */
function limitOn({ limits, spared }: ProviderLimits, model: string, now: number): KnownLimit | undefined {
  const isRecent = (limit: KnownLimit | undefined): boolean => limit !== undefined && now < limit.retryAt + DAY_MS;
  if (isRecent(limits[model])) return limits[model];
  if (spared.includes(model)) return undefined;
  const shared = Object.values(limits).filter((limit) => limit.isShared && isRecent(limit));
  return shared.sort((a, b) => b.retryAt - a.retryAt)[0];
}

export interface Asker {
  model: string;
  /** A fallback is tried even if another model of its provider is over a limit. */
  isFallback: boolean;
  /** When someone last asked for the run. They may have raised the limit by then, so that earns a probe. */
  askedAt: number;
}

/** Whether to send a request, to send it as the probe, or not to, because of this limit. */
export function admission(known: ProviderLimits, asker: Asker, now: number): "send" | "probe" | KnownLimit {
  const limit = limitOn(known, asker.model, now);
  if (!limit) return "send";
  const isUntried = asker.isFallback && limit !== known.limits[asker.model];
  return isUntried || now >= limit.retryAt || asker.askedAt > limit.seenAt ? "probe" : limit;
}

export interface Refused {
  model: string;
  error: string;
  endsAt?: number;
  wasProbe: boolean;
}

/** With no end given, the time to the next probe doubles. After a failed probe, it is at least a minute. */
export function withLimit(
  known: ProviderLimits,
  { model, error, endsAt, wasProbe }: Refused,
  now: number,
): ProviderLimits {
  const failedProbes = (limitOn(known, model, now)?.failedProbes ?? 0) + Number(wasProbe);
  const backOffMs = Math.min(PROBE_MS.most, PROBE_MS.least * 2 ** failedProbes);
  const earliest = now + (wasProbe ? PROBE_MS.least : 0);
  const retryAt = endsAt === undefined ? now + backOffMs : Math.max(endsAt, earliest);
  const isShared = !error.includes(model.slice(model.indexOf("/") + 1));
  const others = Object.entries(known.limits).map(([name, other]) => [
    name,
    other.isShared && isShared ? { ...other, retryAt: Math.max(other.retryAt, earliest) } : other,
  ]);
  const limit = { seenAt: now, retryAt, isGuess: endsAt === undefined, failedProbes, isShared, error };
  return { limits: { ...Object.fromEntries(others), [model]: limit }, spared: known.spared };
}

/** After a probe that got an answer. */
export function withAnswer(known: ProviderLimits, model: string): ProviderLimits {
  const { spared } = known;
  const { [model]: _ended, ...limits } = known.limits;
  return Object.keys(limits).length ? { limits, spared: [...new Set([...spared, model])] } : NO_LIMITS;
}
