// Moves what Belay keeps under one path of a project to another path. Every step can be done twice, and the records
// change after the files that they refer to. So a move that a crash has cut is finished by doing it again.

import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { namesIn, writeAtomically } from "../../base/files.ts";
import { isInside, realTarget } from "../../base/paths.ts";
import { IMPATIENT, waitForLock } from "../../base/waiting.ts";
import { Refusal } from "../../contract/refusal.ts";
import { statOf } from "../../git/entry.ts";
import { Repository } from "../../git/repository.ts";
import { waitingMark } from "../../store/layout.ts";
import { Lease } from "../../store/lease.ts";
import { ScheduleStore } from "../../store/schedules.ts";
import type { Store } from "../../store/store.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { Workspace } from "../../work/isolated/workspace.ts";
import { checkoutLock, folderOf, Project } from "../../work/project.ts";

/** The ids of what has moved. */
export interface Moved {
  runs: string[];
  workflows: string[];
  schedules: string[];
}

/** Gives the new place of a path. One outside the folder that moved stays as it is. */
type NewPath = (path: string) => string;

/** Renames into `to` whatever it lacks. Locks stay behind. */
function mergeFolder(from: string, to: string): void {
  for (const name of namesIn(from).filter((name) => !/(^|\.)lock$/.test(name))) {
    const [source, target] = [join(from, name), join(to, name)];
    if (!statOf(target)) renameSync(source, target);
    else if (statOf(source)?.isDirectory()) mergeFolder(source, target);
  }
}

/** Moves a project's checkpoints and workspaces. Runs that were started at the new path may have some there already. */
async function moveProjectFolder(from: string, to: string): Promise<void> {
  if (!existsSync(from)) return;
  const move = async (): Promise<void> => {
    const [source, target, fetched] = [join(from, "git"), join(to, "git"), join(from, "git-fetched")];
    if (existsSync(source) && existsSync(target)) {
      await new Repository(target).git(["fetch", "--quiet", "--no-auto-gc", source, "refs/runs/*:refs/runs/*"]);
      renameSync(source, fetched);
    }
    // The indexes of the workspaces refer to objects that no run's ref keeps.
    mergeFolder(join(fetched, "objects"), join(target, "objects"));
    rmSync(fetched, { recursive: true, force: true });
    mergeFolder(from, to);
  };
  await waitForLock(checkoutLock(from), IMPATIENT, () => waitForLock(checkoutLock(to), IMPATIENT, move));
  rmSync(from, { recursive: true, force: true });
}

/** A child's repository, and the copy of how it began, borrow objects from the project's folder by its whole path. */
function repointBorrowers(runFolder: string, from: string, to: string): void {
  const [old, current] = [from, to].map((folder) => `${realTarget(folder).replaceAll(sep, "/")}/`) as [string, string];
  for (const name of ["git", "git-start"]) {
    const file = join(realTarget(runFolder), name, "objects", "info", "alternates");
    // The child could write in its repository, and may have left a link.
    if (!statOf(file)?.isFile() || realTarget(file) !== file) continue;
    const text = readFileSync(file, "utf8").split(old).join(current);
    writeAtomically(join(runFolder, "alternates"), text);
    renameSync(join(runFolder, "alternates"), file);
  }
}

async function moveRun(lease: Lease, newPath: NewPath): Promise<void> {
  const { store, record } = lease;
  const { id, plan, launchedIn } = record;
  const project = newPath(plan.project);
  const moved = new Project(store, project);
  const workspace = new Workspace(moved, id);
  // A workspace's tree has the name of the project's folder. The folders beside it are links.
  const tree = join(dirname(workspace.root), basename(plan.project));
  if (tree !== workspace.root && statOf(tree)?.isDirectory()) {
    rmSync(workspace.root, { force: true });
    renameSync(tree, workspace.root);
  }
  workspace.git.putAway();
  repointBorrowers(moved.runFolder(id), folderOf(store, plan.project), moved.folder);
  for (const listedIn of [launchedIn, plan.project]) {
    const mark = waitingMark(store.folder, listedIn, id);
    if (existsSync(mark)) renameSync(mark, waitingMark(store.folder, newPath(listedIn), id));
  }
  const paths = { project, cwd: newPath(plan.cwd), skills: plan.skills?.map(newPath) };
  lease.update({ launchedIn: newPath(launchedIn), plan: { ...plan, ...paths } });
  if (project === plan.project || !workspace.exists) return;
  try {
    // Its view was made for the old path, so it goes once any edits made by hand are in the checkpoint.
    await new IsolatedWork(lease).save();
    if (!record.changes.recovery) workspace.remove();
  } catch {
    // The workspace stays with its work, and the run's next verb names what keeps it from being saved.
  }
}

/** Refuses, before it changes anything, if a process has one of the runs or workflows. */
export async function moveState(store: Store, from: string, to: string): Promise<Moved> {
  const moves = (path: string): boolean => isInside(from, path) && !(isInside(from, to) && isInside(to, path));
  const newPath: NewPath = (path) => (moves(path) ? join(to, relative(from, path)) : path);
  const runs = store.readAll(store.ids()).filter(({ plan, launchedIn }) => moves(plan.project) || moves(launchedIn));
  const workflows = store.workflows.all().filter(({ project }) => moves(project));
  const scheduleStore = new ScheduleStore(store.agentDir);
  const schedules = scheduleStore.all().filter(({ cwd }) => moves(cwd));
  const inUse = (id: string): Refusal => new Refusal(`Run ${id} is in use. Wait for it, or pause it.`);
  const releases: (() => void)[] = [];
  try {
    for (const { id } of runs) {
      const giveBack = store.borrow(id);
      if (!giveBack) throw inUse(id);
      releases.push(giveBack);
    }
    for (const { id } of workflows) {
      if (!store.workflows.claim(id)) throw inUse(id);
      releases.push(() => store.workflows.release(id));
    }
    const projects = [from, ...runs.map(({ plan }) => plan.project), ...workflows.map(({ project }) => project)];
    for (const project of new Set(projects.filter(moves)))
      await moveProjectFolder(folderOf(store, project), folderOf(store, newPath(project)));
    for (const { id } of runs)
      for (const record of store.readAll([id])) await moveRun(new Lease(store, record), newPath);
    for (const record of workflows) {
      const { cwd, project, file } = record;
      store.workflows.write({ ...record, cwd: newPath(cwd), project: newPath(project), file: newPath(file) });
    }
    for (const { id } of schedules)
      await scheduleStore.update(id, async (schedule) => ({ ...schedule, cwd: newPath(schedule.cwd) }));
  } finally {
    for (const release of releases) release();
  }
  const idsOf = (items: readonly { id: string }[]): string[] => items.map(({ id }) => id);
  return { runs: idsOf(runs), workflows: idsOf(workflows), schedules: idsOf(schedules) };
}
