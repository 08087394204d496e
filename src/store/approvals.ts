import { hash } from "node:crypto";
import { join } from "node:path";
import { fields, text } from "../base/shape.ts";
import { appendStored, type Kind, readStoredLines } from "../base/stored.ts";
import type { ProjectCode } from "../contract/task.ts";
import type { Store } from "./store.ts";

// One file holds both kinds of line. Only the checked fields are read back: the others are for the user's eyes.
const CODE_APPROVAL: Kind<{ hash: string; file?: string; what?: string; at?: number }> = {
  name: "list of approvals",
  format: 1,
  shape: fields<{ hash: string }>({ hash: text }),
};
const HOST_APPROVAL: Kind<{ project: string; host: string; at?: number }> = {
  name: "list of approvals",
  format: 1,
  shape: fields<{ project: string; host: string }>({ project: text, host: text }),
};

const fileOf = (store: Store): string => join(store.folder, "approvals.jsonl");

/** The file counts too: `npm ci` is different code in another project. */
function hashOf({ file, what, content }: ProjectCode): string {
  return hash("sha256", JSON.stringify([file, what, content]));
}

export function isApproved(store: Store, code: ProjectCode): boolean {
  const wanted = hashOf(code);
  return readStoredLines(CODE_APPROVAL, fileOf(store)).some((approval) => approval.hash === wanted);
}

export function recordApproval(store: Store, code: ProjectCode): void {
  appendStored(CODE_APPROVAL, fileOf(store), { hash: hashOf(code), file: code.file, what: code.what, at: Date.now() });
}

/** The hosts that the user has allowed the project's sandboxes for good. */
export function approvedHosts(store: Store, project: string): string[] {
  const lines = readStoredLines(HOST_APPROVAL, fileOf(store));
  return lines.filter((line) => line.project === project).map(({ host }) => host);
}

export function recordApprovedHost(store: Store, project: string, host: string): void {
  appendStored(HOST_APPROVAL, fileOf(store), { project, host, at: Date.now() });
}
