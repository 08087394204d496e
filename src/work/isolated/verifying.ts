import { type RawPath, toText } from "../../git/paths.ts";
import type { Lease } from "../../store/lease.ts";
import { isManifest } from "../view/names.ts";
import type { WorkspaceView } from "../view/view.ts";
import type { Verified } from "../work.ts";
import { BLIND_WITHOUT_CHANGES, blindText, installText } from "./warnings.ts";

/** What `sudo` says in a user namespace, where its own files seem to belong to nobody. */
const SUDO_REFUSED = /^sudo: .*(owned by uid|setuid|no new privileges)/m;

export interface Verifying {
  lease: Lease;
  view: WorkspaceView;
  /** The files that the run has changed. */
  changed: readonly RawPath[];
  verify(): Promise<Verified>;
  signal: AbortSignal;
}

/** Runs `verify` in a view of what will land, and warns where its verdict says less than it seems to. */
export async function verifyInView({ lease, view, changed, verify, signal }: Verifying): Promise<Verified> {
  const { record } = lease;
  const files = changed.map(toText);
  const manifests = files.filter(isManifest);
  const withChildsInstall = manifests.length > 0 && view.wasEntered;
  const check = { signal, withChildsInstall, watched: changed };
  let checked = await view.check(check, verify);
  // A script that the command calls may use sudo, which no one could tell beforehand.
  const needsSudo = !checked.result.ok && record.plan.mode === "worktree" && SUDO_REFUSED.test(checked.result.detail);
  // In the mount view, the child's install is only what it added to the user's.
  const canCopy = view.canCheckAsCopy && !withChildsInstall;
  if (needsSudo && canCopy) checked = await view.check({ ...check, asCopy: true }, verify);
  // The mount view shows the checkout's new files and builds as they come. If those go on, only a copy stands still.
  for (const asCopy of [false, canCopy]) {
    const isInDoubt = checked.wasBuiltMeanwhile || (checked.hasLeaked && !checked.result.ok);
    if (isInDoubt && !signal.aborted) checked = await view.check({ ...check, asCopy }, verify);
  }

  // One that was cut short has no verdict, so what is known of the last one stands.
  signal.throwIfAborted();
  const { result, readNone } = checked;
  const blind = files.length ? readNone && blindText(files) : record.plan.mode !== "inspect" && BLIND_WITHOUT_CHANGES;
  if (result.ok) lease.set({ hints: undefined });
  lease.warn("verify-blind", (result.ok && blind) || undefined);
  lease.warn(
    "install-needed",
    installText(
      manifests,
      withChildsInstall ? "used" : record.plan.mode === "sandbox" && !result.ok ? "gone" : undefined,
    ),
  );
  return result;
}
