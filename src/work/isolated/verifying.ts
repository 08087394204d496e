import { type RawPath, toText } from "../../git/paths.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { isManifest } from "../view/names.ts";
import type { WorkspaceView } from "../view/view.ts";
import type { Verified } from "../work.ts";
import { BLIND_WITHOUT_CHANGES, blindText, installText } from "./warnings.ts";

/** What `sudo` says in a user namespace, where its own files seem to belong to nobody. */
const SUDO_REFUSED = /^sudo: .*(owned by uid|setuid|no new privileges)/m;

export interface Verifying {
  record: RunRecord;
  view: WorkspaceView;
  /** The files that the run has changed. */
  changed: readonly RawPath[];
  verify(): Promise<Verified>;
  signal: AbortSignal;
}

/** What `verify` showed on one tree. */
export interface Trial {
  tree: string;
  verified: Verified;
  /** The changed files that it is known not to have read. */
  unread: ReadonlySet<RawPath>;
  withChildsInstall: boolean;
}

/** Runs `verify` in a view of the workspace's files. */
export async function verifyInView({ record, view, changed, verify, signal }: Verifying): Promise<Omit<Trial, "tree">> {
  const withChildsInstall = changed.map(toText).some(isManifest) && view.wasEntered;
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
  return { verified: checked.result, unread: checked.unread, withChildsInstall };
}

/** Makes a trial the run's evidence, and warns where its verdict says less than it seems to. */
export function recordTrial(
  lease: Lease,
  changed: readonly RawPath[],
  { tree, verified, unread, withChildsInstall }: Trial,
): void {
  const { mode } = lease.record.plan;
  const { ok, detail } = verified;
  const files = changed.map(toText);
  const readNone = changed.every((path) => unread.has(path));
  const blind = files.length ? readNone && blindText(files) : mode !== "inspect" && BLIND_WITHOUT_CHANGES;
  if (ok) lease.set({ hints: undefined });
  lease.warn("verify-blind", (ok && blind) || undefined);
  const install = withChildsInstall ? "used" : mode === "sandbox" && !ok ? "gone" : undefined;
  lease.warn("install-needed", installText(files.filter(isManifest), install));
  const isAsBefore = lease.record.evidence.some((seen) => seen.check === "verify" && seen.tree === tree);
  if (ok || !isAsBefore) lease.warn("base-fails", undefined);
  lease.addEvidence({ check: "verify", ok, detail, tree });
}
