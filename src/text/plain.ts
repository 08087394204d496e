const CONTROLS = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out control characters, so that text from a model or a file cannot drive a terminal. */
export function inert(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** At most `limit` characters, ending in an ellipsis when cut. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  return limit < 1 ? "" : `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function oneLine(text: string, limit: number): string {
  const head = text.trim().slice(0, limit * 8);
  return clip(inert(head.replace(/\s+/g, " ")), limit);
}

/** A value as an error shows it. */
export function quoted(value: unknown): string {
  return oneLine(JSON.stringify(value) ?? String(value), 120);
}

export function listed(items: readonly string[], most: number): string {
  const shown = items.slice(0, most).map((item) => oneLine(item, 120));
  return shown.join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}

export function counted(count: number, noun: string): string {
  // Not `toLocaleString`, whose first call loads locale data.
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ",")} ${noun}${count === 1 ? "" : "s"}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

export const hasCode = (error: unknown, ...codes: string[]): boolean => codes.includes(codeOf(error) ?? "");

/** The result of `work`, or undefined if it throws. For a question to which any failure means "no" or "unknown". */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Whether `work` returns, and does not throw. */
export const succeeds = (work: () => void): boolean => attempt(() => ({ returned: work() })) !== undefined;

/** One word for a POSIX shell, in a command that is printed for people to paste. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
