// How every view words these. It is on Pi's start-up path, so it stays apart from the reports.

export function statusOf({ status, reason }: { status: string; reason?: string }): string {
  return reason ? `${status} (${reason})` : status;
}

export const dollars = (cost: number): string => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;
