// The one way for an isolated writer's changes into the user's tree: merge, verify, write, whole or not at all.
//
// Candidates with a `verify` take turns. The one whose turn it is takes along those of this process that wait with the
// same terms. If that batch fails, it tries the first half, and so on down to itself. Those that were in the smallest
// failing batch remember it, and go on halving what is left of it. So one bad candidate among n costs about log2(n)
// runs of `verify`, and each candidate hears of a failure only in its own turn, for a tree with its changes alone.

import { join } from "node:path";
import { messageOf } from "../text/plain.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import type { Project } from "../work/project.ts";
import { isManifest } from "../work/view/names.ts";
import type { Verify } from "../work/work.ts";
import { AGAIN, attemptLanding, type Candidate, type Landing, type Obstacle } from "./attempt.ts";
import { mergeBatch, verifyBatch, writeBatch } from "./batch.ts";
import { unsettledConflict } from "./settled.ts";
import { inTurn } from "./turns.ts";

/** From this attempt on, the landing lock is held throughout, so that a slow `verify` is not overtaken for ever. */
const HOLD_FROM = 3;
const MOST_ATTEMPTS = 6;
/** How often a batch that has passed may fail to be written, before its first member goes alone. */
const MOST_OVERTAKEN = 2;

interface Waiting extends Landing {
  goesAlone: boolean;
  /** The smallest batch that has failed with it in it. */
  suspects?: Waiting[];
  /** Aborts once another's turn has landed it. */
  landed: AbortController;
  /** A step of another's turn that uses its run. It must not leave before that is over. */
  inUse?: Promise<unknown>;
}

/** This process's candidates, in the order of their arrival. */
const waiting = new Set<Waiting>();
/** One that has been found to fail would probably fail the next batch too. */
const hasFailed = new WeakSet<IsolatedWork>();

const firstHalf = <T>(items: readonly T[]): T[] => items.slice(0, Math.ceil(items.length / 2));

function canJoin(first: Waiting, other: Waiting): boolean {
  const isFree = waiting.has(other) && !other.goesAlone && !other.signal.aborted && !other.landed.signal.aborted;
  return isFree && other.terms === first.terms && other.work.project.folder === first.work.project.folder;
}

/** Those that may go with `first`, and it before them. */
function companyOf(first: Waiting, among: Iterable<Waiting>): Waiting[] {
  return [first, ...(first.goesAlone ? [] : [...among].filter((other) => other !== first && canJoin(first, other)))];
}

function using<T>(members: readonly Waiting[], step: (present: Waiting[]) => Promise<T>): Promise<T> {
  const present = members.filter((member) => waiting.has(member));
  const result = step(present);
  for (const member of present) member.inUse = result.catch(() => undefined);
  return result;
}

export class LandingQueue {
  readonly #project: Project;

  constructor(project: Project) {
    this.#project = project;
  }

  /** Undefined once the candidate has landed. `signal` gives up at any point before the write, and then this throws. */
  async submit(candidate: Candidate, signal: AbortSignal): Promise<Obstacle | undefined> {
    const { work, verify } = candidate;
    try {
      const landing = { ...candidate, signal };
      return (
        (await unsettledConflict(candidate)) ?? (await (verify ? this.#queue(landing, verify) : this.#alone(landing)))
      );
    } catch (error) {
      if (signal.aborted) throw error;
      work.lease.advance({ type: "noted", facts: { recovery: work.workspace.exists ? "landing" : undefined } });
      const place = `commit ${work.commits.after} of ${this.#project.repo.folder}`;
      throw new Error(`Nothing was applied: ${messageOf(error)}. The work is held in ${place}; "apply" tries again.`);
    }
  }

  async #queue(landing: Landing, verify: Verify): Promise<Obstacle | undefined> {
    const { work, terms, markers, onWaiting } = landing;
    const { record, lease } = work;
    // One that changed dependencies is verified with its own install.
    const goesAlone = !terms || Boolean(markers) || hasFailed.has(work) || record.changes.files.some(isManifest);
    const self: Waiting = { ...landing, goesAlone, landed: new AbortController() };
    const signal = AbortSignal.any([self.signal, self.landed.signal]);
    const turn = {
      folder: join(this.#project.folder, "turns"),
      command: record.plan.verify ?? "",
      waiter: lease.waiter,
    };
    waiting.add(self);
    try {
      const obstacle = await inTurn({ ...turn, signal, onWaiting }, async () =>
        (await this.#together(self, verify)) ? undefined : this.#alone(self),
      );
      if (obstacle?.kind === "verify") hasFailed.add(work);
      return obstacle;
    } catch (error) {
      await self.inUse;
      if (self.landed.signal.aborted) return undefined;
      throw error;
    } finally {
      waiting.delete(self);
      // Without its changes, the batch that failed with them says nothing of the others.
      if (work.record.changes.state !== "applied")
        for (const other of waiting) if (other.suspects?.includes(self)) other.suspects = undefined;
    }
  }

  /** True if `first` has landed in a batch. Otherwise it has to go alone. */
  async #together(first: Waiting, verify: Verify): Promise<boolean> {
    const project = this.#project;
    let members = first.suspects ? firstHalf(companyOf(first, first.suspects)) : companyOf(first, waiting);
    if (members.length > 1) await first.work.open();
    for (let overtaken = 0; members.length > 1 && overtaken < MOST_OVERTAKEN; ) {
      const wanted = members;
      const batch = await project.exclusively(() => using(companyOf(first, wanted), mergeBatch));
      if (!batch) return false;
      members = batch.parts.map(({ member }) => member);
      const trial = await verifyBatch(batch, verify);
      // It was not allowed to run, which each must hear for itself.
      if (trial.verified.blocked) return false;
      if (!trial.verified.ok) {
        for (const member of members) Object.assign(member, { suspects: members, failed: trial });
        members = firstHalf(members);
        continue;
      }
      const write = async (present: Waiting[]): Promise<Waiting[] | undefined> => {
        const hindered = present.length < batch.parts.length ? [] : await writeBatch(batch, trial);
        if (!hindered) for (const member of present) member.landed.abort();
        return hindered;
      };
      const passed = members;
      const hindered = await project
        .withLandingLock(() => project.exclusively(() => using(passed, write)), first.signal)
        // An error may be the fault of any one member's files, and each meets its own when it goes alone.
        .catch(() => passed);
      if (!hindered) return true;
      for (const member of hindered) member.goesAlone = true;
      members = companyOf(first, members);
      if (members.length === passed.length) overtaken++;
    }
    return false;
  }

  async #alone(landing: Landing): Promise<Obstacle | undefined> {
    const project = this.#project;
    const { signal } = landing;
    for (let count = 1; count < HOLD_FROM; count++) {
      const result = await attemptLanding(landing, (step) => project.withLandingLock(step, signal));
      if (result !== AGAIN) return result;
    }
    return project.withLandingLock(async () => {
      for (let count = HOLD_FROM; count <= MOST_ATTEMPTS; count++) {
        const result = await attemptLanding(landing, (step) => step(), true);
        if (result !== AGAIN) return result;
      }
      throw new Error("its files keep changing in the checkout");
    }, signal);
  }
}
