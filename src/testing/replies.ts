/** A request as the scripted model received it. */
export interface ModelRequest {
  /** When it arrived, on the clock of `performance.now()` in the server's process. */
  at: number;
  model: string;
  system: string;
  /** The conversation, without the system prompt. */
  messages: { role: string; text: string; calls: { name: string; args: unknown }[] }[];
  /** The names of the tools that it offered. */
  tools: string[];
  headers: Record<string, string | string[] | undefined>;
  /** The body as it was sent, by default in the format of OpenAI's chat completions. */
  body: Record<string, unknown>;
}

export interface Reply {
  text?: string;
  calls?: { name: string; args: unknown }[];
  /** Ends the reply with the provider's reason for a length limit. */
  cutOff?: boolean;
  /** Answers with this HTTP error instead. `body` takes the place of the usual one around `message`. */
  error?: { status: number; message: string; headers?: Record<string, string>; body?: unknown };
  /** Sends nothing more, ever. Any `text` goes out first. */
  silent?: boolean;
  delayMs?: number;
  /** Default: 100 in, 10 out. `cached` is a part of `input`. */
  tokens?: { input: number; output: number; cached?: number };
}

export type Step = Reply | ((request: ModelRequest) => Reply | Promise<Reply>);

export const say = (text: string, more: Reply = {}): Reply => ({ text, ...more });
export const call = (name: string, args: unknown, more: Reply = {}): Reply => ({ calls: [{ name, args }], ...more });
export const bash = (command: string, more?: Reply): Reply => call("bash", { command }, more);
export const httpError = (status: number, message = `Scripted HTTP ${status}`): Reply => ({
  error: { status, message },
});
export const silence = (): Reply => ({ silent: true });
