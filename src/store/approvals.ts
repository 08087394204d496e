import { join } from "node:path";
import { appendStored, readStoredLines } from "../base/files.ts";
import { sha256 } from "../base/hash.ts";
import { fields, text } from "../base/shape.ts";
import type { ProjectCode } from "../contract/project-code.ts";
import type { Store } from "./store.ts";

const fileOf = (store: Store): string => join(store.folder, "approvals.jsonl");

/** The file counts too: `npm ci` is different code in another project. */
function hashOf({ file, what, content }: ProjectCode): string {
  return sha256(JSON.stringify([file, what, content]));
}

export function isApproved(store: Store, code: ProjectCode): boolean {
  const wanted = hashOf(code);
  return readStoredLines<{ hash: string }>(fileOf(store)).some(({ hash }) => hash === wanted);
}

export function recordApproval(store: Store, code: ProjectCode): void {
  appendStored(fileOf(store), { hash: hashOf(code), file: code.file, what: code.what, at: Date.now() });
}

const isHostApproval = fields<{ project: string; host: string }>({ project: text, host: text });

/** The hosts that the user has allowed the project's sandboxes for good. */
export function approvedHosts(store: Store, project: string): string[] {
  const lines = readStoredLines<{ project: string; host: string }>(fileOf(store), isHostApproval);
  return lines.filter((line) => line.project === project).map(({ host }) => host);
}

export function recordApprovedHost(store: Store, project: string, host: string): void {
  appendStored(fileOf(store), { project, host, at: Date.now() });
}
