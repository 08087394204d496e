// A copy of the child's repository as it began, which no command can reach, and which Belay can therefore ask.
import { ownGit } from "../../../git/git.ts";
import type { RawPath } from "../../../git/paths.ts";

/** For each path, its staged and its committed content. One that git does not have is undefined. */
export async function versionsAtStart(folder: string, paths: readonly RawPath[]): Promise<(Buffer | undefined)[][]> {
  // Git's answer for a name with a line break could not be told from the next one.
  const names = paths.flatMap((path) => [":0:", "HEAD:"].map((place) => place + path.replace(/[\r\n]/g, "?")));
  const input = Buffer.from(names.map((name) => `${name}\n`).join(""), "latin1");
  const output = await ownGit(["cat-file", "--batch"], { cwd: folder, env: { GIT_DIR: folder }, input });
  let at = 0;
  const next = (): Buffer | undefined => {
    const end = output.indexOf("\n", at);
    const [, type, size] = /^[\da-f]+ (\w+) (\d+)$/.exec(output.toString("latin1", at, end)) ?? [];
    at = end + 1;
    if (!size) return undefined;
    const content = output.subarray(at, at + Number(size));
    at += content.length + 1;
    return type === "blob" ? content : undefined;
  };
  return paths.map(() => [next(), next()]);
}
