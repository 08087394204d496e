// What it means that one command passes in some places and fails in others.
import type { Finding } from "../../contract/setup.ts";
import { listed } from "../../text/plain.ts";

export interface CommandOutcome {
  ok: boolean;
  /** Whether one of Pi's permission hooks kept it from running. */
  blocked?: boolean;
  /** How it ended and, if it failed, the end of its output. */
  detail: string;
  /** Unset for the checkout. `secrets` are the ignored files that stayed out, and `why` is the reason for a copy. */
  view?: { kind: "mount" | "copy"; why?: string; root: string; secrets: readonly string[] };
  refusedHosts?: readonly string[];
}

export interface Trial {
  project: string;
  /** Whether the sandbox's network is open. */
  hasNetwork: boolean;
  worktree: CommandOutcome;
  /** Unset where there is no sandbox. */
  sandbox?: CommandOutcome;
  /** Unset without the user's consent. */
  checkout?: CommandOutcome;
}

type Cause = [message: string, fix: string];

const dotFoldersIn = (path: string): string[] => path.split(/[\\/]/).filter((name) => name.startsWith("."));

/** What every view lacks, or has in another way than the checkout. The likeliest comes first. */
function causesInView({ project, worktree: { view } }: Trial): Cause[] {
  if (!view) return [];
  const { kind, why, root, secrets } = view;
  const causes: Cause[] = [];
  if (secrets.length) {
    causes.push([
      `These ignored files have the names of secrets, so they stay out of the view: ${listed(secrets, 8)}.`,
      `If the command needs one, add a line such as "/${secrets[0]}" to .worktreeinclude.`,
    ]);
  }
  const [dotFolder] = dotFoldersIn(root).filter((name) => !dotFoldersIn(project).includes(name));
  if (dotFolder) {
    causes.push([
      `The workspace is inside a folder named "${dotFolder}", and some tools skip all that lies under a dot folder.`,
      'Set "workspaceDir" in your own belay.json to a folder with no such name in its path.',
    ]);
  }
  causes.push(
    kind === "copy"
      ? [
          `The view is a copy at another path, since ${why}. The checkout's path is rewritten only in its text files.`,
          'Have "setup" in belay.json build again what holds that path, or use the mount view on Linux.',
        ]
      : [
          "The view is mounted for each command, so a server that runs outside it sees none of your ignored files.",
          'Set "workspaceView" to "copy" in belay.json, and try again.',
        ],
  );
  return causes;
}

function causesInSandbox({ hasNetwork, sandbox }: Trial): Cause[] {
  if (!sandbox || sandbox.ok) return [];
  const hosts = sandbox.refusedHosts ?? [];
  if (hosts.length)
    return [
      [`The sandbox refused ${listed(hosts, 8)}.`, 'Add what it needs to "sandbox.network" in your own belay.json.'],
    ];
  const network: Cause = [
    "The sandbox has no open network, and cannot reach servers on this machine.",
    'List the hosts that it needs under "sandbox.network" in your own belay.json, or set that to true.',
  ];
  const confinement: Cause = [
    "The sandbox drops most environment variables, hides credentials, and lets a command write only to its view and to known caches.",
    'Name what it needs under "sandbox.env" or "sandbox.caches" in your own belay.json, or use the agent "worker".',
  ];
  return hasNetwork ? [confinement] : [network, confinement];
}

/** The start names the command, and the end of the output has the error. */
function shortDetail({ detail }: CommandOutcome): string {
  const line = detail.replace(/\s+/g, " ");
  return line.length > 700 ? `${line.slice(0, 220)} … ${line.slice(-470)}` : line;
}

const isNotFound = ({ detail }: CommandOutcome): boolean => /exited with code 127\s*$/.test(detail);

export function explainTrial(trial: Trial): Finding[] {
  const { worktree, sandbox, checkout } = trial;
  const fixOf = (attempted: CommandOutcome): string => {
    if (attempted.blocked) return "Allow the command in the extension that blocked it, or use another.";
    if (attempted === checkout && worktree.ok)
      return "It passes in the view, so look for what only the checkout has: a secret, a stale cache or a running server.";
    if (checkout && !checkout.ok) return "It fails in the checkout, so mend the command or the project first.";
    if (!checkout && !worktree.ok && isNotFound(attempted))
      return "The shell did not find that program. Check its name and your PATH.";
    return checkout || worktree.ok
      ? "See the likely causes below."
      : 'Run it in the checkout too, as "belay doctor" does with --checkout. If it passes there, see the likely causes below.';
  };
  const places = [
    [worktree, `In a ${worktree.view?.kind} view, as for a worker`],
    [sandbox, "In the sandbox, as for a builder"],
    [checkout, "In the checkout"],
  ] as const;
  const outcomes = places.flatMap(([attempted, place]): Finding[] => {
    if (!attempted) return [];
    const said = { subject: "verify", message: `${place}: ${shortDetail(attempted)}` };
    return [attempted.ok ? { level: "ok", ...said } : { level: "error", ...said, fix: fixOf(attempted) }];
  });
  const isExplained = worktree.blocked || (!checkout && isNotFound(worktree)) || (checkout && !checkout.ok);
  const causes = isExplained ? [] : worktree.ok ? causesInSandbox(trial) : causesInView(trial);
  return [
    ...outcomes,
    ...causes.map(([message, fix]): Finding => ({ level: "warning", subject: "cause", message, fix })),
  ];
}
