// How the `belay` binary has Pi launch a run: a request and a reply, as files in a private folder.
import type { Report } from "./run.ts";
import type { Task } from "./task.ts";

export const CLI_FOLDER = "BELAY_CLI_FOLDER";
export const CLI_COMMAND = "belay-cli";
export const REQUEST_FILE = "request.json";
export const REPLY_FILE = "reply.json";

export type CliRequest = { tasks: Task[] } | { resume: string; message?: string; timeoutMs?: number };
export type CliReply = { reports: Report[] } | { refusal: string } | { error: string };
