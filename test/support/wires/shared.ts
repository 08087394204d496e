export const event = (type: string, data: object) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}`;

/** Refuses a request as the real service would. */
export function demand(holds: unknown, refusal: string) {
  if (!holds) throw new Error(refusal);
}
