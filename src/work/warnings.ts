// What a report says of a run's view.
import { listed } from "../text/plain.ts";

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

export function notLandedText(left: {
  edits: readonly string[];
  ignored: readonly string[];
  inGit: readonly string[];
}): string {
  return [
    left.edits.length && `Its view is thrown away, with its edits to ${listed(left.edits, 8)}.`,
    left.ignored.length &&
      `Ignored output, which does not land and goes with the workspace: ${listed(left.ignored, 8)}.`,
    left.inGit.length &&
      `Its repository holds work that does not land: ${listed(left.inGit, 8)}. "belay shell" opens it.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function secretsNote(secrets: readonly string[]): string {
  return (
    `A command failed in a view without these ignored files, which are named as secrets are: ${listed(secrets, 8)}. ` +
    `If it needs one, add a line such as "/${secrets[0]}" to .worktreeinclude.`
  );
}
