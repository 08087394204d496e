import { fstatSync } from "node:fs";
import { Refusal } from "../../contract/refusal.ts";
import { message } from "../../contract/task.ts";
import { codeOf } from "../../text/plain.ts";
import { warn } from "./output.ts";

/** The task as it was given, or standard input for "-" and for no argument with a pipe. */
export async function taskText(argument: string | undefined): Promise<string> {
  if (argument !== undefined && argument !== "-") {
    // Not read, since a script's pipe may never end.
    if (fstatSync(0).isFIFO())
      warn('belay: the piped input is not read when a task is given. Pipe in all of it, with "-" as the task.');
    return argument;
  }
  if (argument === undefined && process.stdin.isTTY)
    throw new Refusal('The task is missing. Give it in quotes, or pipe it in: belay run "TASK"');
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let text = "";
  try {
    for await (const chunk of process.stdin) {
      text += decoder.decode(chunk, { stream: true });
      // Refuses at the limit, without waiting for an end that may never come.
      message(text, "task");
    }
    return text + decoder.decode();
  } catch (error) {
    if (codeOf(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new Refusal("Standard input is not UTF-8 text. Put it in a file, and name the file in the task.");
  }
}
