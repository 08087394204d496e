export interface Spend {
  tokens: number;
  cost: number;
}

interface Caps {
  maxTokens?: number;
  maxCost?: number;
}

/** The cap that is nearest to being used up, and the share of it that is. */
export function nearestCap({ tokens, cost }: Spend, { maxTokens, maxCost }: Caps): { share: number; text: string } {
  const share = (used: number, cap: number | undefined): number => (cap === undefined ? 0 : cap ? used / cap : 1);
  return share(tokens, maxTokens) >= share(cost, maxCost)
    ? { share: share(tokens, maxTokens), text: `${tokens} tokens, and "maxTokens" is ${maxTokens}` }
    : { share: share(cost, maxCost), text: `$${cost.toFixed(4)}, and "maxCost" is ${maxCost}` };
}

/** An equal part, for each of `runs`, of what is left under the caps that are set. */
export function shareOf({ tokens, cost }: Spend, { maxTokens, maxCost }: Caps, runs: number): Partial<Spend> {
  const part = (used: number, cap: number | undefined): number | undefined =>
    cap === undefined ? undefined : Math.max(0, cap - used) / Math.max(1, runs);
  return { tokens: part(tokens, maxTokens), cost: part(cost, maxCost) };
}
