// Runs `verify` on other trees than the run's, to learn what its verdict is worth. They only ever add a warning.

import { type RawPath, toText } from "../../git/paths.ts";
import { listed, messageOf, oneLine } from "../../text/plain.ts";
import type { IsolatedWork } from "../isolated/isolated-work.ts";
import { isManifest } from "../view/names.ts";
import type { Verify } from "../work.ts";
import { type Experiment, experimentsFor } from "./experiments.ts";
import { type Verdicts, verdictsOf } from "./verdicts.ts";

const UNFINISHED = "Its cross-checks did not finish";

const filesOf = ({ undone }: Experiment): string => listed(undone.map(toText), 5);

/** The run's workspace must have been opened. */
export class CrossChecks {
  readonly #work: IsolatedWork;
  readonly #verify: Verify;
  readonly #verdicts: Verdicts;

  constructor(work: IsolatedWork, verify: Verify, conditions: string) {
    this.#work = work;
    this.#verify = verify;
    this.#verdicts = verdictsOf(work.project, conditions);
  }

  /** True if `verify` fails without the run's changes too. */
  async afterFailure(signal: AbortSignal): Promise<boolean> {
    const { lease, project, commits, history } = this.#work;
    let baseFails = false;
    await this.#guarded(signal, async () => {
      const [base, own] = await Promise.all([
        project.repo.treeOf(commits.landed ?? commits.before),
        project.repo.treeOf(commits.after),
      ]);
      if (base === own) this.#verdicts.remember(base, false);
      // Without the manifests, the base gets the user's installed packages and not the child's.
      const changed = (await history.paths(commits)).filter((path) => !isManifest(path));
      const ok = this.#verdicts.of(base) ?? (await this.#passes(base, changed, signal));
      if (this.#verdicts.of(base) === undefined) this.#verdicts.remember(base, ok);
      baseFails = !ok;
    });
    const text = '"verify" fails without its changes too, so they may not be the cause.';
    lease.warn("base-fails", baseFails ? text : undefined);
    return baseFails;
  }

  /** `passed` is the tree on which `verify` has passed. */
  afterPass(passed: string, signal: AbortSignal): Promise<void> {
    const { lease, commits, history } = this.#work;
    return this.#guarded(signal, async () => {
      // It is the next writer's base, unless the user edits first.
      this.#verdicts.remember(passed, true);
      this.#work.forgetCrossChecks();
      const { oldTests, oldCode } = await experimentsFor(this.#work, passed);
      const changed = await history.paths(commits);
      if (oldTests && !(await this.#passes(oldTests.tree, changed, signal))) {
        lease.warn(
          "tests-changed",
          `"verify" passes only with its edits to tests or to the command's own files: ${filesOf(oldTests)}. Check that those edits are right.`,
        );
      }
      if (oldCode && (await this.#passes(oldCode.tree, changed, signal))) {
        lease.warn(
          "tests-prove-nothing",
          `Its new tests also pass without its changes to ${filesOf(oldCode)}, so they do not show that those work.`,
        );
      }
    });
  }

  async #passes(tree: string, changed: readonly RawPath[], signal: AbortSignal): Promise<boolean> {
    signal.throwIfAborted();
    const { lease, record } = this.#work;
    const { hints } = record;
    // A failure here is an answer, so the usual guesses at its cause would mislead.
    const { verified } = await this.#work
      .tryTree(tree, changed, this.#verify, signal)
      .finally(() => lease.set({ hints }));
    if (verified.blocked) throw new Error(verified.detail);
    return verified.ok;
  }

  /** The run has its verdict, and may have landed. A pause or an error here must not report otherwise. */
  async #guarded(signal: AbortSignal, check: () => Promise<void>): Promise<void> {
    const { lease, record } = this.#work;
    lease.set({ notes: record.notes.filter((note) => !note.startsWith(UNFINISHED)) });
    await check().catch((error: unknown) => {
      lease.note(oneLine(`${UNFINISHED}: ${signal.aborted ? "the run was interrupted." : messageOf(error)}`, 400));
    });
  }
}
