// What a report says of a run's view.
import { listed } from "../../text/plain.ts";

export const BLIND_WITHOUT_CHANGES = '"verify" passed, but the run changed no file, so that says nothing of its work.';

export const blindText = (files: readonly string[]): string =>
  `"verify" passed without reading any changed file (${listed(files, 5)}), so it did not test them. Check that it covers them.`;

const CHILDS_INSTALL = {
  used: ' "verify" ran with the packages that the child installed.',
  gone: ' "verify" ran without any packages that the child installed, as its workspace does not have them; "resume" lets it install them.',
};

export function installText(manifests: readonly string[], childs?: keyof typeof CHILDS_INSTALL): string | undefined {
  if (!manifests.length) return undefined;
  const about = childs ? CHILDS_INSTALL[childs] : "";
  return `It changed ${listed(manifests, 5)}.${about} Installed packages do not land, so run the project's install in the checkout once the changes are there.`;
}

export function notLandedText(
  id: string,
  left: Record<"edits" | "ignored" | "inGit" | "reverted", readonly string[]>,
): string {
  return [
    left.edits.length && `Its view is thrown away, with its edits to ${listed(left.edits, 8)}.`,
    left.reverted.length &&
      `Its git commands took the user's uncommitted work out of its copy of ${listed(left.reverted, 8)}. That does not land: the user's work stays.`,
    left.ignored.length &&
      `Ignored output, which does not land and goes with the workspace: ${listed(left.ignored, 8)}.`,
    left.inGit.length &&
      `Its repository holds work that does not land: ${listed(left.inGit, 8)}. The user can open it with "belay shell ${id}".`,
  ]
    .filter(Boolean)
    .join(" ");
}

export const secretsNote = (secrets: readonly string[]): string =>
  `A command failed, and its view left out these ignored files as possible secrets: ${listed(secrets, 8)}. ` +
  `Only if that is the cause, add a line such as "/${secrets[0]}" to .worktreeinclude.`;

export const NETWORK_NOTE = `A command failed that may have needed to download, and the sandbox has no network. The user can list hosts under "sandbox.network" in their own belay.json.`;

export const DOT_FOLDER_NOTE = `A command failed in a workspace below a dot folder, from which Express refuses to serve files. If that is the cause, set "workspaceDir" in your own belay.json to a folder such as "~/belay-workspaces".`;
