// Messages say "belay diff ID" and the like, but "pi install" puts no program on the PATH. So each surface passes its
// text through here. The text gets a line more and is never rewritten, since it may quote a patch or a child's answer.
import { accessSync, constants, existsSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { isFolder } from "../base/files.ts";
import { foldersUpFrom } from "../base/paths.ts";
import { inert, shellWord, succeeds } from "../text/plain.ts";

const NAMES_COMMAND = /(?<![\w/.-])belay(?: [a-z]|" command)/;

/** `npx` extends the PATH for one command only, so what it adds does not count. */
export function belayOnPath(): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !folder.includes("/_npx/"))
    .map((folder) => join(folder, "belay"))
    .find((file) => succeeds(() => accessSync(file, constants.X_OK)) && !isFolder(file));
}

/** This package's program, as a word for a shell. This file runs from `src/` or from `dist/`, at different depths. */
export function ownProgram(): string {
  const folders = foldersUpFrom(dirname(fileURLToPath(import.meta.url)));
  return shellWord(folders.map((folder) => join(folder, "bin", "belay.js")).find(existsSync) ?? "belay.js");
}

/** What to type in place of "belay", if `text` names that command and the user lacks it. */
export function commandNote(text: string): string | undefined {
  if (!NAMES_COMMAND.test(text) || belayOnPath()) return undefined;
  return inert(`"belay" is not on the PATH. In its place, type: ${ownProgram()}`);
}

export function withCommandNote(text: string): string {
  const note = commandNote(text);
  return note ? `${text}\n${note}` : text;
}
