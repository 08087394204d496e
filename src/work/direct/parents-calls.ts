// Tells direct children of the parent's own writes, so that those are not taken for their commands'.

import { basename, dirname } from "node:path";
import { pipelinesOf, type ShellCommand } from "../../audit/shell.ts";
import { namesIn } from "../../base/files.ts";
import { realTarget } from "../../base/paths.ts";
import { entryAt } from "../../git/entry.ts";
import { projectAround, toRaw } from "../../git/paths.ts";
import { claimsFolder, stateFolder } from "../../store/layout.ts";
import { attempt } from "../../text/plain.ts";
import { announce } from "./activity.ts";

const KEYWORDS = /^(!|\{|\}|if|then|elif|else|fi|while|until|do|done)$/;
const LOOKING =
  /^($|for |(\[\[?|test|true|false|:|sleep|break|exit|cd|pwd|echo|printf|seq|date|ls|cat|head|tail|wc|grep|rg|ps)( |$)|git (status|diff|log|show)( |$)(?!.*--output))/;

/** A parent often waits or looks around while its children work, which must not put their changes in doubt. */
function onlyLooks({ words, redirects }: ShellCommand): boolean {
  const first = words.findIndex((word) => !KEYWORDS.test(word));
  const writes = redirects.some(({ operator, target }) => operator.includes(">") && !/^(\/dev\/null|\d)$/.test(target));
  return !writes && (first < 0 || LOOKING.test(words.slice(first).join(" ")));
}

/** A call that writes one `file`, runs a shell `command`, or with neither may do anything. Returns what ends it. */
export function announceParentsCall(
  agentDir: string,
  cwd: string,
  { file, command }: { file?: string; command?: string },
): (() => void) | undefined {
  const state = stateFolder(agentDir);
  if (!namesIn(claimsFolder(state)).length) return undefined;
  if (command && pipelinesOf(command).every(({ commands }) => commands.every(onlyLooks))) return undefined;
  if (!file) return announce(state, { root: projectAround(cwd), isParents: true });
  const real = realTarget(file);
  const edit = { path: toRaw(basename(real)), before: entryAt(real) };
  const end = announce(state, { root: dirname(real), isParents: true, edits: [edit] });
  return () => end([{ ...edit, after: attempt(() => entryAt(real)) }]);
}
