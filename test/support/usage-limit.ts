import type { Reply, ScriptedModel } from "../../src/testing/index.ts";

/** A provider's usage limit, which a test switches on. It answers with its end, unless it is told to keep that back. */
export class UsageLimit {
  /** When each request was refused. */
  readonly refusals: number[] = [];
  endsAt = 0;
  #givesEnd = true;

  constructor(private readonly now: () => number) {}

  begin(ms: number, { givesEnd = true } = {}) {
    this.endsAt = this.now() + ms;
    this.#givesEnd = givesEnd;
  }

  /** A step of a script, which gives `reply` unless the limit is on. */
  or(reply: Reply) {
    return (): Reply => {
      if (this.now() >= this.endsAt) return reply;
      this.refusals.push(this.now());
      const headers = this.#givesEnd ? { "retry-after-ms": `${this.endsAt - this.now()}` } : {};
      return { error: { status: 429, message: "Your usage limit is reached.", headers } };
    };
  }
}

/** A `models.json` with the usual provider, and a second one on the same server. */
export const twoProviders = (model: ScriptedModel) =>
  JSON.stringify({ providers: { scripted: model.provider(["scripted", "cheap"]), other: model.provider(["spare"]) } });
