import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type AnyRequest, type Detached, REQUEST_FILE } from "../../contract/cli.ts";

/** What the process that started this Pi asks of it. */
export const readRequest = (folder: string): AnyRequest | Detached =>
  JSON.parse(readFileSync(join(folder, REQUEST_FILE), "utf8"));

/** The session that this Pi stands in for, if it was started to wake that session's runs. */
export function sessionToWake(folder: string): string | undefined {
  const request = readRequest(folder);
  return "wake" in request ? request.wake : undefined;
}
