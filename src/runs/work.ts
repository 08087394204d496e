import { dirname } from "node:path";
import type { Verified, Work } from "../changes/work.ts";
import type { Isolation, Parent } from "../child/child.ts";
import { hasWorkspace } from "../contract/run.ts";
import type { View } from "../exec/view.ts";
import { isWriter } from "../rights/capability.ts";
import type { Settings } from "../settings/settings.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { messageOf, oneLine } from "../text/plain.ts";
import { DirectWork } from "../work/direct-work.ts";
import { IsolatedWork } from "../work/isolated-work.ts";
import { relocateCommand } from "../work/view/relocate.ts";
import { hostGateFor } from "./hosts.ts";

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

/** Hears what making a view has to say. */
export interface ViewListener {
  progress(text: string | undefined): void;
  /** The child's commands cannot be given a view. */
  broke(error: string): void;
}

/** Why a run's commands cannot be put in a mount namespace, if they cannot. */
function whyNotMounted(commands: readonly (string | undefined)[], hasForeignShell: boolean): string | undefined {
  if (commands.some((command) => /\b(sudo|doas)\s/.test(command ?? ""))) return 'its "verify" or "setup" uses sudo';
  return hasForeignShell ? 'an extension\'s shell runs its "verify"' : undefined;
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
  const common = { run: record.id, timeoutMs: settings.verifyMs, signal };
  const inView = (command: string, isolation: Isolation | undefined): string =>
    isolation ? relocateCommand(command, isolation.checkout, isolation.root) : command;
  const withVerify = (site: Site): Site => {
    const { cwd, isolation } = site;
    const written = plan.verify;
    if (!written) return site;
    const verify = async (): Promise<Verified> => {
      // A sandbox in the mount view has the workspace at the checkout's own path.
      const isAtHome =
        isolation?.sandbox && site.work instanceof IsolatedWork && (await site.work.view.kind()).kind === "mount";
      const command = isAtHome ? written : inView(written, isolation);
      const { ok, blocked, ending, output } = await parent.run({ ...common, cwd, isolation, command, asParent: true });
      return { ok, blocked, detail: `\`${oneLine(written, 200)}\` ${ending}${ok ? "." : `:\n${output}`}` };
    };
    return { ...site, verify };
  };
  if (!hasWorkspace(plan.mode)) return withVerify({ work: workFor(store, record), cwd: plan.cwd });

  const isInspecting = plan.mode === "inspect";
  const sandbox = isInspecting
    ? { ...settings.sandbox, network: false, loopback: false }
    : plan.mode === "sandbox"
      ? settings.sandbox
      : undefined;
  // A reader is not worth asking the user to approve the project's command. On a worker even a scout has a workspace.
  const skipsSetup = isInspecting ? settings.fromProject.setup : record.guest && !isWriter(plan.tools) && !plan.verify;
  const setupCommand = skipsSetup ? undefined : settings.setup;
  const setup = async (cwd: string): Promise<void> => {
    const command = inView(setupCommand ?? "", isolation);
    const unconfined = { ...isolation, view: work.view, sandbox: undefined };
    const { ok, ending, output } = await parent.run({
      ...common,
      cwd,
      isolation: unconfined,
      command,
      asParent: false,
    });
    if (!ok) throw new Error(`"setup" ${ending}: ${output.slice(-700)}`);
  };
  const unconfinedVerify = sandbox ? undefined : plan.verify;
  const work = new IsolatedWork(store, record, {
    maxWorktrees: settings.maxWorktrees,
    workspaceDir: settings.workspaceDir,
    view: {
      setting: settings.workspaceView,
      caches: settings.sandbox.caches,
      whyNotMounted: whyNotMounted(
        [setupCommand, unconfinedVerify],
        Boolean(unconfinedVerify) && parent.hasForeignShell,
      ),
    },
    setup: setupCommand ? setup : undefined,
    signal,
    progress: listener?.progress,
  });
  const { workspace, view } = work;
  const breakWith = (error: unknown, signal?: AbortSignal): never => {
    if (!signal?.aborted) listener?.broke(`Its view could not be made: ${messageOf(error)}`);
    throw error;
  };
  const enter: View["enter"] = async (entering) => {
    const placement = await view.enter(entering).catch((error: unknown) => breakWith(error, entering.signal));
    return { ...placement, leave: (hasFailed) => placement.leave(hasFailed).catch(breakWith) };
  };
  const isolation: Isolation = {
    checkout: plan.project,
    root: workspace.root,
    temp: workspace.temp,
    workspaceDir: settings.workspaceDir && dirname(workspace.folder),
    view: { enter },
    files: view.files,
    gitStart: () => work.gitStart,
    sandbox,
    hosts: sandbox && hostGateFor(store, record, parent, sandbox),
  };
  return withVerify({ work, cwd: workspace.pathOf(plan.cwd), isolation });
}
