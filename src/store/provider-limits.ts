import { existsSync } from "node:fs";
import { join } from "node:path";
import { tryLock, unlock } from "../base/lock.ts";
import { boolean, fields, number, recordOf, text, texts } from "../base/shape.ts";
import { type Kind, readCache, writeStored } from "../base/stored.ts";
import { type KnownLimit, NO_LIMITS, type ProviderLimits } from "../rules/providers/limits.ts";
import { attempt } from "../text/plain.ts";

const isLimit = fields<KnownLimit>({
  seenAt: number,
  retryAt: number,
  isGuess: boolean,
  failedProbes: number,
  isShared: boolean,
  error: text,
});

const LIMITS: Kind<ProviderLimits> = {
  name: "list of usage limits",
  format: 1,
  shape: fields<ProviderLimits>({ limits: recordOf(isLimit), spared: texts }),
};

/** What all of the user's processes know of one provider's limits. Losing it costs only a request, so nothing here fails. */
export class ProviderLimitsFile {
  readonly #path: string;

  constructor(state: string, model: string) {
    this.#path = join(state, "limits", encodeURIComponent(model.slice(0, model.indexOf("/"))));
  }

  read(): ProviderLimits {
    const file = `${this.#path}.json`;
    // This comes before every request and mostly finds no file, and an error costs far more than a look.
    return (existsSync(file) && attempt(() => readCache(LIMITS, file))) || NO_LIMITS;
  }

  write(known: ProviderLimits): void {
    attempt(() => writeStored(LIMITS, `${this.#path}.json`, known));
  }

  /** False while another probe is out. */
  beginProbe(): boolean {
    return attempt(() => tryLock(`${this.#path}.probe`)) ?? true;
  }

  endProbe(): void {
    attempt(() => unlock(`${this.#path}.probe`));
  }
}
