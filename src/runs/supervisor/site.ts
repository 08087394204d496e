import type { Settings } from "../../config/settings.ts";
import { hasWorkspace } from "../../contract/run.ts";
import type { Isolation, Parent } from "../../drivers/child.ts";
import { isWriter } from "../../rules/rights/capability.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { oneLine } from "../../text/plain.ts";
import { DirectWork } from "../../work/direct/direct-work.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import type { Verified, Work } from "../../work/work.ts";
import { type SiteContext, type ViewListener, type WorkspaceSite, workspaceSite } from "./workspace-site.ts";

const refuse = (): Promise<never> => Promise.reject(new Error("This child only reads."));
const nothing = async (): Promise<undefined> => undefined;
const READING: Work = {
  open: nothing,
  writeFile: refuse,
  commandStarting: refuse,
  commandEnded: refuse,
  save: nothing,
  check: nothing,
};

/** A run's work as any process can look after it. It cannot run commands. */
export function workFor(store: Store, record: RunRecord): Work {
  const { plan, changes } = record;
  if (hasWorkspace(plan.mode)) return new IsolatedWork(store, record);
  // A resume may have narrowed a writer's tools, and its earlier work still needs looking after.
  return isWriter(plan.tools) || plan.verify || changes.commits ? new DirectWork(store, record) : READING;
}

/** A run's work under a parent, which can run its `setup` and `verify`. */
export interface Site {
  work: Work;
  cwd: string;
  isolation?: Isolation;
  verify?(): Promise<Verified>;
}

/** `signal` ends a running `setup` or `verify`. */
export function siteFor(
  store: Store,
  record: RunRecord,
  parent: Parent,
  settings: Settings,
  signal: AbortSignal,
  listener?: ViewListener,
): Site {
  const { plan } = record;
  const run: SiteContext["run"] = (command) =>
    parent.run({ run: record.id, timeoutMs: settings.verifyMs, signal, ...command });
  const { inView, ...site }: Site & Partial<Pick<WorkspaceSite, "inView">> = hasWorkspace(plan.mode)
    ? workspaceSite(record, { store, parent, settings, signal, listener, run })
    : { work: workFor(store, record), cwd: plan.cwd };
  const written = plan.verify;
  if (!written) return site;
  const verify = async (): Promise<Verified> => {
    const command = (await inView?.(written)) ?? written;
    const { ok, blocked, ending, output } = await run({
      cwd: site.cwd,
      isolation: site.isolation,
      command,
      asParent: true,
    });
    return { ok, blocked, detail: `\`${oneLine(written, 200)}\` ${ending}${ok ? "." : `:\n${output}`}` };
  };
  return { ...site, verify };
}
