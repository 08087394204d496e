import { withCommandNote } from "../../reports/command.ts";
import type { ToolResult } from "./calls.ts";

/** The parent's model passes commands on to the user, so its results and errors say where the program is. */
export function namingProgram<Args extends unknown[]>(
  perform: (...args: Args) => Promise<ToolResult>,
): (...args: Args) => Promise<ToolResult> {
  return async (...args) => {
    try {
      const result = await perform(...args);
      return { ...result, content: result.content.map((part) => ({ ...part, text: withCommandNote(part.text) })) };
    } catch (error) {
      if (error instanceof Error) error.message = withCommandNote(error.message);
      throw error;
    }
  };
}
