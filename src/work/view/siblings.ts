import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isInside, realTarget } from "../../base/paths.ts";
import { statOf } from "../../git/entry.ts";
import { toText } from "../../git/paths.ts";
import { attempt } from "../../text/plain.ts";
import { entriesIn } from "./folders.ts";

/** Puts a link beside `root` for each folder beside the checkout, so that "../library" is found. */
export function linkSiblings(checkout: string, root: string): void {
  const [from, to] = [dirname(checkout), dirname(root)];
  mkdirSync(to, { recursive: true });
  for (const entry of entriesIn(to, "")) if (entry.isSymbolicLink()) rmSync(join(to, toText(entry.name)));
  if (from === checkout) return;
  for (const entry of entriesIn(from, "")) {
    const name = toText(entry.name);
    // Hidden folders hold settings and credentials, and a parent's .git would claim the workspace.
    if (name.startsWith(".") || name === basename(root) || statOf(join(to, name))) continue;
    const path = join(from, name);
    if (entry.isDirectory() || (entry.isSymbolicLink() && !leadsInto(checkout, path)))
      symlinkSync(path, join(to, name), "junction");
  }
}

/** True also for a link that cannot be followed. */
function leadsInto(checkout: string, link: string): boolean {
  const target = attempt(() => realTarget(link));
  return !target || isInside(checkout, target) || isInside(target, checkout);
}
