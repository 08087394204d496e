// The working directory of a run that has a workspace: its view, its sandbox, and its `setup`.

import { homedir } from "node:os";
import { dirname } from "node:path";
import type { SandboxSettings } from "../../config/sandbox.ts";
import type { Settings } from "../../config/settings.ts";
import type { Mode } from "../../contract/run.ts";
import type { Command, CommandResult, Isolation, ParentServices } from "../../drivers/child.ts";
import type { WorkingDirectory } from "../../drivers/driver.ts";
import type { View } from "../../exec/view.ts";
import { isWriter } from "../../rules/rights/capability.ts";
import type { Lease } from "../../store/lease.ts";
import { messageOf } from "../../text/plain.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { DOT_FOLDER_NOTE, NETWORK_NOTE } from "../../work/isolated/warnings.ts";
import { mindsDotFolder } from "../../work/view/choose.ts";
import { namesPath, relocateCommand, spellingsOf } from "../../work/view/relocate.ts";
import { hostGateFor } from "./hosts.ts";

const INSTALL =
  /\b(p?npm|yarn|bun|pip3?|uv|poetry|cargo|go|composer|bundle) (pip |mod )?(i|install|ci|add|get|fetch|sync|update|tidy|download|require)\b/;

/** Hears what making a view has to say, and when `verify` runs. */
export interface ViewListener {
  progress(text: string | undefined): void;
  /** The child's commands cannot be given a view. */
  broke(error: string): void;
  verifying?(isRunning: boolean): void;
}

export interface DirectoryContext {
  parent: ParentServices;
  settings: Settings;
  signal: AbortSignal;
  listener?: ViewListener;
  run(command: string, at: Pick<Command, "cwd" | "isolation">, how: Pick<Command, "asParent">): Promise<CommandResult>;
}

export interface Place extends Pick<WorkingDirectory, "work" | "cwd" | "isolation"> {
  /** A command that was written for the checkout, as it must be in the view. */
  inView?(command: string): Promise<string>;
}

function sandboxOf(mode: Mode, { sandbox }: Settings): SandboxSettings | undefined {
  if (mode === "inspect") return { ...sandbox, network: false, loopback: false };
  return mode === "sandbox" ? sandbox : undefined;
}

/** Why a run's commands cannot be put in a mount namespace, if they cannot. */
function whyNotMounted(
  checkout: string,
  parent: ParentServices,
  setup = "",
  unconfinedVerify = "",
): string | undefined {
  if (/\b(sudo|doas)\s/.test(`${setup} ${unconfinedVerify}`)) return 'its "verify" or "setup" uses sudo';
  // It means to take something from there, and a mount would show it the view instead.
  if (namesPath(setup.replace(/~(?=\/)|"?\$\{?HOME\}?"?/g, homedir), spellingsOf(checkout)))
    return 'its "setup" names the checkout';
  return unconfinedVerify && parent.hasForeignShell ? 'an extension\'s shell runs its "verify"' : undefined;
}

export function workspaceDirectory(lease: Lease, { parent, settings, signal, listener, run }: DirectoryContext): Place {
  const { record } = lease;
  const { plan } = record;
  const isInspecting = plan.mode === "inspect";
  const sandbox = sandboxOf(plan.mode, settings);
  // A reader is not worth asking the user to approve the project's command. On a worker even a scout has a workspace.
  const skipsSetup = isInspecting ? settings.fromProject.setup : record.hosted && !isWriter(plan.tools) && !plan.verify;
  const setupCommand = skipsSetup ? undefined : settings.setup;
  const setup = async (cwd: string): Promise<void> => {
    const unconfined = { ...isolation, view: work.view, sandbox: undefined };
    const { ok, ending, output } = await run(setupCommand ?? "", { cwd, isolation: unconfined }, { asParent: false });
    if (!ok) throw new Error(`"setup" ${ending}: ${output.slice(-700)}`);
  };
  const work = new IsolatedWork(lease, {
    maxWorktrees: settings.maxWorktrees,
    workspaceDir: settings.workspaceDir,
    view: {
      setting: settings.workspaceView,
      caches: settings.sandbox.caches,
      whyNotMounted: whyNotMounted(plan.project, parent, setupCommand, sandbox ? undefined : plan.verify),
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
    const leave = (hasFailed: boolean): Promise<void> => {
      const isOffline = entering.isConfined && plan.mode === "sandbox" && !entering.hasNetwork;
      if (hasFailed && isOffline && INSTALL.test(entering.command)) lease.hint(NETWORK_NOTE);
      if (hasFailed && mindsDotFolder(plan.project, placement.folderOf(workspace.root))) lease.hint(DOT_FOLDER_NOTE);
      return placement.leave(hasFailed).catch(breakWith);
    };
    return { ...placement, leave };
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
    hosts: sandbox && hostGateFor(lease, parent, sandbox),
  };
  // A sandbox in the mount view has the workspace at the checkout's own path.
  const inView = async (command: string): Promise<string> =>
    sandbox && (await view.kind()).kind === "mount"
      ? command
      : relocateCommand(command, spellingsOf(plan.project), workspace.root);
  return { work, cwd: workspace.pathOf(plan.cwd), isolation, inView };
}
