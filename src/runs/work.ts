import { join } from "node:path";
import type { Verified, Work } from "../changes/work.ts";
import type { Isolation, Parent } from "../child/child.ts";
import { isIsolated } from "../contract/run.ts";
import { isWriter } from "../rights/capability.ts";
import type { Settings } from "../settings/settings.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { oneLine } from "../text/plain.ts";
import { DirectWork } from "../work/direct-work.ts";
import { IsolatedWork } from "../work/isolated-work.ts";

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
  if (isIsolated(plan.mode)) return new IsolatedWork(store, record);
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
): Site {
  const { plan } = record;
  const common = { run: record.id, timeoutMs: settings.verifyMs, signal };
  const withVerify = (site: Site): Site => {
    const command = plan.verify;
    if (!command) return site;
    const verify = async (): Promise<Verified> => {
      const { ok, blocked, ending, output } = await parent.run({ ...common, ...site, command, asParent: true });
      return { ok, blocked, detail: `\`${oneLine(command, 200)}\` ${ending}${ok ? "." : `:\n${output}`}` };
    };
    return { ...site, verify };
  };
  if (!isIsolated(plan.mode)) return withVerify({ work: workFor(store, record), cwd: plan.cwd });

  const setup = async (cwd: string): Promise<void> => {
    const { ok, ending, output } = await parent.run({ ...common, cwd, command: settings.setup ?? "", asParent: false });
    if (!ok) throw new Error(`"setup" ${ending}: ${output.slice(-700)}`);
  };
  const work = new IsolatedWork(store, record, {
    maxWorktrees: settings.maxWorktrees,
    // On a worker even a scout has a workspace, and it runs nothing there.
    setup: settings.setup && (!record.guest || isWriter(plan.tools) || plan.verify) ? setup : undefined,
  });
  const { workspace, project } = work;
  const isolation: Isolation = {
    checkout: plan.project,
    root: workspace.root,
    temp: workspace.temp,
    objects: join(project.repo.folder, "objects"),
    linked: () => workspace.state.linked,
    sandbox: plan.mode === "sandbox" ? settings.sandbox : undefined,
  };
  return withVerify({ work, cwd: workspace.pathOf(plan.cwd), isolation });
}
