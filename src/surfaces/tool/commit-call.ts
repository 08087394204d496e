import type { ManageRequest } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { PiParent } from "../../pi/parent.ts";
import type { Caller, Runs } from "../../runs/service.ts";
import { quoted, succeeds } from "../../text/plain.ts";

/** A commit runs the user's filters and signing, and writes their repository, as `git commit` in a shell would. */
function permitAsShell(runs: Runs, signal: AbortSignal): Caller["permit"] {
  if (!runs.ceiling().callable.includes("bash"))
    throw new Refusal('"commit" counts as a shell command, and the parent has no "bash". Ask the user to commit.');
  return async (asked) => {
    const { command, blocked } = await (runs.session.parent as PiParent).askHooks(asked, signal);
    if (blocked) throw new Refusal(`"commit" was blocked: ${blocked}`);
    if (command !== asked)
      throw new Refusal(`An extension rewrote the commit to ${quoted(command)}, which "commit" cannot run.`);
  };
}

/** `id` is one run's name, which may hold anything, or else a list. */
export function commitCall(runs: Runs, { id = "", branch, message }: ManageRequest, caller: Caller, isParent: boolean) {
  const references = succeeds(() => runs.find(id)) ? [id] : id.split(id.includes(",") ? /\s*,\s*/ : /\s+/);
  const permit = isParent ? permitAsShell(runs, caller.signal) : undefined;
  return runs.commit({ runs: references.filter(Boolean), branch, message }, { ...caller, permit });
}
