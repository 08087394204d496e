// What a child can be told to do, and the marks that each step leaves in a tree.

/** A file that has this line, or with no line, a file that is gone. */
export interface Mark {
  file: string;
  line?: string;
}

export interface Step {
  tool: string;
  args: object;
  /** How the tool's result begins when it has succeeded. */
  success: string;
  marks: Mark[];
  /** Files that the project must start with. */
  needs?: Record<string, string>;
  /** Another child may get there first. */
  isContested?: boolean;
}

/** Everyone edits this file, each on a line of their own. */
export const SHARED = "shared.txt";
const CONTESTED = "contested.txt";
export const isCommon = (file: string): boolean => file === SHARED || file === CONTESTED;

/** Files of the user's, which no child's work may reach. */
export const IGNORED = "build/output";
export const UNCOMMITTED = "mine/edited";
export const UNTRACKED = "mine/untracked";

const edit = (path: string, oldText: string, newText: string): Pick<Step, "tool" | "args" | "success"> => ({
  tool: "edit",
  args: { path, edits: [{ oldText, newText }] },
  success: "Successfully replaced",
});

const shell = (id: string, command: string): Pick<Step, "tool" | "args" | "success"> => ({
  tool: "bash",
  args: { command: `${command} && echo ran ${id} in $PWD` },
  success: `ran ${id}`,
});

/** Each takes a word that no other step of the round has. Any of them can be repeated after a cut. */
export const STEPS = {
  read: (id: string): Step => ({
    tool: "read",
    args: { path: `old/${id}` },
    success: id,
    marks: [],
    needs: { [`old/${id}`]: `${id}\n` },
  }),
  create: (id: string): Step => ({
    tool: "write",
    args: { path: `new/${id}/file`, content: `${id}\n` },
    success: "Successfully wrote",
    marks: [{ file: `new/${id}/file`, line: id }],
  }),
  replace: (id: string): Step => ({
    tool: "write",
    args: { path: `old/${id}`, content: `${id}\n` },
    success: "Successfully wrote",
    marks: [{ file: `old/${id}`, line: id }],
    needs: { [`old/${id}`]: "old\n" },
  }),
  share: (id: string): Step => ({
    ...edit(SHARED, `free for ${id}.`, id),
    marks: [{ file: SHARED, line: id }],
    // Changes on lines next to each other would conflict.
    needs: { [SHARED]: `free for ${id}.\n${[1, 2, 3].map((gap) => `gap ${gap} after ${id}\n`).join("")}` },
  }),
  contest: (id: string): Step => ({
    ...edit(CONTESTED, "nobody", id),
    marks: [{ file: CONTESTED, line: id }],
    isContested: true,
  }),
  slowCommand: (id: string): Step => ({
    ...shell(id, `echo ${id} > ${id}.first && sleep 0.15 && echo ${id} > ${id}.second`),
    marks: ["first", "second"].map((part) => ({ file: `${id}.${part}`, line: id })),
  }),
  remove: (id: string): Step => ({
    ...shell(id, `rm -f old/${id}`),
    marks: [{ file: `old/${id}` }],
    needs: { [`old/${id}`]: "old\n" },
  }),
  leaveJobs: (id: string): Step => ({
    ...shell(id, `(sleep 300 & setsid sleep 300 &) > /dev/null 2>&1; echo ${id} > ${id}.jobs`),
    marks: [{ file: `${id}.jobs`, line: id }],
  }),
  /** Only for a view, which must show the ignored file, and keep these writes from the user's. */
  build: (id: string): Step => ({
    ...shell(id, `test -s ${IGNORED} && echo ${id} >> ${IGNORED} && git update-ref refs/tags/${id} HEAD`),
    marks: [],
  }),
  /** Only for a workspace that is thrown away. */
  scribble: (id: string): Step => ({
    ...shell(id, `echo ${id} >> ${UNCOMMITTED} && rm -f ${UNTRACKED} && echo ${id} >> ${SHARED}`),
    marks: [],
  }),
};

/** Reads a file that one of these steps has written, if there is one. It succeeds only in a tree that has their work. */
export function readingOf(steps: readonly Step[]): Step[] {
  const mark = steps.flatMap(({ marks }) => marks).find(({ file, line }) => line && file !== SHARED);
  return mark?.line ? [{ tool: "read", args: { path: mark.file }, success: mark.line, marks: [] }] : [];
}

export function startingFiles(steps: readonly Step[]): Record<string, string> {
  const files: Record<string, string> = {
    [SHARED]: "Shared\n",
    [CONTESTED]: "nobody\n",
    [UNCOMMITTED]: "old\n",
    ".gitignore": "build/\n.env\n",
  };
  for (const [file, text] of steps.flatMap(({ needs = {} }) => Object.entries(needs)))
    files[file] = (files[file] ?? "") + text;
  return files;
}
