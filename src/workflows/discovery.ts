import { readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { enabledPlugins, type Plugin } from "../agents/other-tools/claude-plugins.ts";
import { isFolder } from "../base/files.ts";
import { realTarget } from "../base/paths.ts";
import { readTextFile } from "../base/text-file.ts";
import { Refusal } from "../contract/refusal.ts";
import { projectOf } from "../git/paths.ts";
import { nearest } from "../text/nearest.ts";
import { attempt, oneLine, quoted } from "../text/plain.ts";
import { chainName } from "./chain-file.ts";
import {
  type ListedWorkflow,
  PROJECT_FOLDERS,
  type Summary,
  summaryIn,
  USER_FOLDERS,
  WORKFLOW_ENDING,
} from "./prompt/listing.ts";

export interface WorkflowFile {
  name: string;
  file: string;
  /** Not the user's own, nor Belay's, so it needs approval. */
  fromProject: boolean;
}

export interface Places {
  packageRoot: string;
  agentDir: string;
  cwd: string;
  /** The project, if Pi trusts it. */
  project: string | undefined;
}

const MOST_READ = 100;

/** A chain goes by the name in its front matter. One that cannot be read says why when it is run. */
function nameOf(file: string): string {
  const plain = basename(file).replace(WORKFLOW_ENDING, "");
  if (!/\.md$/i.test(file)) return plain;
  return attempt(() => oneLine(chainName(readTextFile(file) ?? "") ?? plain, 100)) ?? plain;
}

const headOf = (file: string): string | undefined => attempt(() => readTextFile(file)?.slice(0, 8000) ?? "");

const entriesOf = (folder: string): string[] =>
  (attempt(() => readdirSync(folder)) ?? []).map((name) => join(folder, name));

/** Follows links, but reads each folder once, by its shortest path: links can form a loop. */
function entriesUnder(top: string): string[] {
  const seen = new Set<string>();
  const paths = [top];
  for (const path of paths) {
    const real = isFolder(path) && attempt(() => realpathSync.native(path));
    if (!real || seen.has(real)) continue;
    seen.add(real);
    for (const entry of entriesOf(path)) paths.push(entry);
  }
  return paths;
}

function filesIn(folder: string, fromProject: boolean, recursive = false): WorkflowFile[] {
  const all = recursive ? entriesUnder(folder) : entriesOf(folder);
  const files = all.filter((file) => (recursive ? /\.chain\.md$/i : WORKFLOW_ENDING).test(file));
  return files.sort().map((file) => ({ name: nameOf(file), file, fromProject }));
}

/** As in Claude Code, they go by the plugin's name and the name in their `meta`. */
function ofPlugin({ name: plugin, workflows, fromProject }: Plugin): WorkflowFile[] {
  const files = workflows.flatMap((path) => (WORKFLOW_ENDING.test(path) ? path : entriesOf(path).sort()));
  return files
    .filter((file) => WORKFLOW_ENDING.test(file))
    .map((file) => {
      const name = /\bmeta\s*=\s*\{[^{}]*?\bname["']?\s*:\s*["'`]([^"'`\n]+)/.exec(headOf(file) ?? "")?.[1];
      return { name: oneLine(`${plugin}:${name ?? nameOf(file)}`, 160), file, fromProject };
    });
}

/** Later wins: plugins', chains among agent files, bundled, the user's, then the project's. No file is run. */
export function listWorkflows({ packageRoot, agentDir, project, cwd }: Places): WorkflowFile[] {
  const within = (root: string, folders: string[], fromProject: boolean): WorkflowFile[] =>
    folders.flatMap((folder) => filesIn(join(root, folder), fromProject, folder.endsWith("chains")));
  const roots = project ? [...new Set([project, cwd])] : [];
  const all = [
    ...enabledPlugins({ cwd, trusted: project !== undefined }).plugins.flatMap(ofPlugin),
    ...filesIn(join(agentDir, "agents"), false, true),
    ...roots.flatMap((root) => filesIn(join(root, ".pi", "agents"), true, true)),
    ...filesIn(join(packageRoot, "workflows"), false),
    ...within(agentDir, USER_FOLDERS, false),
    ...roots.flatMap((root) => within(root, PROJECT_FOLDERS, true)),
  ];
  return [...new Map(all.map((workflow) => [workflow.name.toLowerCase(), workflow])).values()];
}

/** By name, or by path. A file from anywhere but the user's and Belay's folders needs approval. */
export function findWorkflow(reference: string, places: Places): WorkflowFile {
  const known = listWorkflows(places);
  const file = resolve(places.cwd, reference);
  const found = known.find(
    (workflow) => workflow.name.toLowerCase() === reference.toLowerCase() || workflow.file === file,
  );
  if (found) return found;
  if (WORKFLOW_ENDING.test(reference) && readTextFile(file) !== undefined)
    return { name: nameOf(file), file, fromProject: true };
  const names = known.map(({ name }) => name);
  throw new Refusal(`${quoted(reference)} is not a known workflow. ${nearest(reference, names)}`);
}

export function summaryOf({ file }: WorkflowFile): Summary {
  const head = headOf(file);
  return head === undefined ? { description: "(cannot be read)" } : summaryIn(head);
}

/** For the parent's prompt: the bundled ones, then the winners first. Only those that might fit are read. */
export function summarizeWorkflows(
  packageRoot: string,
  { agentDir, cwd, trusted }: { agentDir: string; cwd: string; trusted: boolean },
): ListedWorkflow[] {
  const real = realTarget(cwd);
  const all = listWorkflows({ packageRoot, agentDir, cwd: real, project: trusted ? projectOf(real) : undefined });
  const isBundled = ({ file }: WorkflowFile): boolean => dirname(file) === join(packageRoot, "workflows");
  return [...all.filter(isBundled), ...all.filter((one) => !isBundled(one)).reverse()].map((found, index) => ({
    name: found.name,
    ...(index < MOST_READ ? summaryOf(found) : { description: "" }),
  }));
}
