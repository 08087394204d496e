// Judges the files, by reading them and by plain git.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Actor } from "../actor.ts";
import { isIsolated } from "../plan.ts";
import type { Run, Stage } from "../stage.ts";
import type { Mark } from "../steps.ts";

/** Gives a file's lines, if it is there. */
type Place = (file: string) => string[] | undefined;

const folder =
  (root: string): Place =>
  (file) => {
    try {
      return readFileSync(join(root, file), "utf8").split("\n");
    } catch {
      return undefined;
    }
  };

async function checkpoint(stage: Stage, { repo, commit }: NonNullable<Run["checkpoint"]>): Promise<Place> {
  const git = (...args: string[]): Promise<string> => stage.run("git", `--git-dir=${repo}`, ...args);
  // A command on a full disk leaves empty files, which have no line to match.
  const [lines, empty] = await Promise.all([git("grep", "--null", "", commit), git("ls-tree", "-rl", commit)]);
  const files = Map.groupBy(lines.split("\n"), (line) => line.split("\0")[0]);
  return (file) => {
    const found = files.get(`${commit}:${file}`)?.map((line) => line.split("\0")[1] ?? "");
    return found || empty.includes(` 0\t${file}\n`) ? [...(found ?? []), ""] : undefined;
  };
}

/** Where a run's work can be. */
export interface Places {
  tree: Place;
  saved?: Place;
  workspace?: Place;
}

export const placesOf = async (stage: Stage, run: Run): Promise<Places> => ({
  tree: folder(stage.checkout),
  saved: run.checkpoint && (await checkpoint(stage, run.checkpoint)),
  workspace: run.workspace === undefined ? undefined : folder(run.workspace),
});

export const holds = (place: Place | undefined, { file, line }: Mark): boolean =>
  place !== undefined && (line === undefined ? !place(file) : (place(file)?.includes(line) ?? false));

const named = (marks: readonly Mark[]): string =>
  marks.map(({ file, line }) => `${file} (${line ?? "gone"})`).join(", ");

const complaint = (text: string, marks: readonly Mark[]): string[] =>
  marks.length ? [`${text}: ${named(marks)}`] : [];

export const confirmedMarks = ({ confirmed }: Actor): Mark[] => [...confirmed].flatMap(({ marks }) => marks);

/** No child takes back another's write, so what is applied must be in the tree itself. */
export function judgeWrites(actor: Actor, run: Run, { tree, saved, workspace }: Places): string[] {
  const { name, mode, steps } = actor.child;
  const isInTree = run.changes.state !== "undone" && (!isIsolated(mode) || run.changes.state === "applied");
  const places = isInTree ? [tree] : [saved, workspace];
  const confirmed = confirmedMarks(actor);
  const lost = confirmed.filter((mark) => !places.some((place) => holds(place, mark)));
  const unsaved = run.error ? [] : confirmed.filter((mark) => !lost.includes(mark) && !holds(saved, mark));
  const early = isInTree ? [] : steps.flatMap(({ marks }) => marks).filter((mark) => holds(tree, mark));
  const certain = steps.flatMap(({ marks, isContested }) => (isContested ? [] : marks));
  const isWhole = isInTree && (isIsolated(mode) || run.status === "completed");
  const missing = isWhole ? certain.filter((mark) => !lost.includes(mark) && !holds(tree, mark)) : [];
  const who = `${name} (${mode}, ${run.status}, ${run.changes.state})`;
  return [
    ...complaint(`lost write: ${who}`, lost),
    ...complaint(`not in the checkpoint: ${who}`, unsaved),
    ...complaint(`partial landing: ${who} has in the tree`, early),
    ...complaint(`partial landing: ${who} lacks in the tree`, missing),
  ];
}

export function judgeCheckout(stage: Stage, usersEdits: readonly Mark[]): string[] {
  const tree = folder(stage.checkout);
  const lost = usersEdits.filter((mark) => !holds(tree, mark));
  const paths = readdirSync(stage.checkout, { recursive: true, encoding: "utf8" }).filter(
    (path) => !path.startsWith(".git/"),
  );
  const litter = paths.filter((path) => path.includes(".belay-"));
  const marked = paths.filter((path) => tree(path)?.some((line) => line.startsWith("<<<<<<<")));
  return [
    ...complaint("lost edit of the user", lost),
    ...(litter.length ? [`litter in the checkout: ${litter.join(", ")}`] : []),
    ...marked.map((path) => `conflict markers in the checkout: ${path}`),
  ];
}
