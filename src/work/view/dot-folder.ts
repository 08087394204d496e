import { existsSync } from "node:fs";
import { join } from "node:path";

const hasDotFolder = (path: string): boolean => /[\\/]\./.test(path);

/** Whether the project uses Express's file server, `send`, and a command at `place` would find it refusing every file. */
export const mindsDotFolder = (checkout: string, place: string): boolean =>
  hasDotFolder(place) && !hasDotFolder(checkout) && existsSync(join(checkout, "node_modules", "send"));
