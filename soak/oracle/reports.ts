// Judges what a run's report says, against the disk, the model's requests and the record of `verify`.
import type { Actor } from "../actor.ts";
import { type Child, isIsolated, isReader } from "../plan.ts";
import type { Run } from "../stage.ts";
import { isCommon, type Mark, SHARED } from "../steps.ts";
import type { Pass } from "../verify.ts";
import { confirmedMarks, holds, type Places } from "./files.ts";

export const filesOf = ({ steps }: Child): string[] => steps.flatMap(({ marks }) => marks.map(({ file }) => file));

/** What the user saves while a direct writer's command runs counts as that writer's. */
export const mayHoldUsersEdits = ({ mode, steps }: Child): boolean =>
  mode === "direct" && steps.some(({ tool }) => tool === "bash");

const complaint = (text: string, run: Run, files: readonly string[]): string[] =>
  files.length ? [`false report: ${run.name} (${run.mode}, ${run.status}, ${run.changes.state}) ${text} ${files}`] : [];

export function judgeStatus({ child, hasAnswered, models }: Actor, run: Run): string[] {
  const isCompleted = run.status === "completed";
  return [
    ...(isCompleted && !hasAnswered ? [`false report: ${run.name} is completed, and never answered`] : []),
    ...(isCompleted && !models.has(run.model.split("/")[1] ?? "")
      ? [`false report: ${run.name} names ${run.model}`]
      : []),
    ...(run.mode === child.mode ? [] : [`false report: ${run.name} has the mode ${run.mode}`]),
  ];
}

/** `start` is the project's files before the round. */
export function judgeChanges(actor: Actor, run: Run, places: Places, start: Record<string, string>): string[] {
  const { child } = actor;
  const { state, files, shared = [] } = run.changes;
  if (isReader(child.mode))
    return state === "none" ? complaint("lists", run, files) : complaint("is a reader, with", run, [state]);
  const own = filesOf(child);
  const marks = child.steps.flatMap((step) => step.marks);
  const isChangedIn = (place: Places["tree"] | undefined, file: string): boolean =>
    place !== undefined &&
    (isCommon(file)
      ? marks.some((mark) => mark.file === file && holds(place, mark))
      : place(file)?.join("\n") !== start[file]);
  const inTree = own.filter((file) => isChangedIn(places.tree, file));
  if (state === "undone") return complaint("still has in the tree", run, inTree);

  const isUsers = (file: string): boolean => mayHoldUsersEdits(child) && (file === SHARED || file.startsWith("notes/"));
  const listed = files.filter((file) => !isUsers(file));
  const isInTree = !isIsolated(child.mode) || state === "applied";
  const where = isInTree ? [places.tree] : [places.saved, places.workspace];
  const invented = listed.filter((file) => !own.includes(file) || !where.some((place) => isChangedIn(place, file)));
  const changed = isInTree ? inTree : own.filter((file) => isChangedIn(places.saved, file));
  // A run whose checkpoint failed says so, and cannot know its last changes.
  const unlisted = run.error ? [] : changed.filter((file) => !files.includes(file) && !shared.includes(file));
  return [
    ...complaint("lists, and did not change,", run, invented),
    ...complaint("changed, and does not list,", run, unlisted),
    ...complaint("has no changes, and lists", run, state === "none" ? files : []),
  ];
}

const isVerified = ({ evidence }: Run): boolean => evidence.some(({ check, ok }) => check === "verify" && ok);

const saw = ({ seen }: Pass, { file, line }: Mark): boolean =>
  line === undefined ? !seen.some((word) => word.startsWith(`${file}:`)) : seen.includes(`${file}:${line}`);

const workOf = (actor: Actor): Mark[] => confirmedMarks(actor).filter(({ file }) => file === SHARED || !isCommon(file));

/** "Verified" needs a pass that saw the run's work. Of two verified landings, the later one's saw both. */
export function judgeVerified(all: readonly { actor: Actor; run: Run }[], passes: readonly Pass[]): string[] {
  const havePassed = (...actors: Actor[]): boolean =>
    passes.some(
      (pass) =>
        actors.some(({ child }) => child.verify?.label === pass.label) &&
        actors.flatMap(workOf).every((mark) => saw(pass, mark)),
    );
  const landed = all.filter(({ run }) => isIsolated(run.mode) && run.changes.state === "applied" && isVerified(run));
  return [
    ...all.flatMap(({ actor, run }) => {
      if (isVerified(run)) return havePassed(actor) ? [] : `false report: no "verify" saw the work of ${run.name}`;
      const isDue = actor.child.verify && run.status === "completed" && run.changes.state === "applied";
      return isDue ? `landed without "verify": ${run.name}` : [];
    }),
    ...landed.flatMap((one, index) =>
      landed
        .slice(0, index)
        .flatMap(({ actor, run }) =>
          havePassed(actor, one.actor) ? [] : `never verified together: ${run.name} and ${one.run.name}`,
        ),
    ),
  ];
}
