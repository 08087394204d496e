// The one way for an isolated writer's changes into the user's tree: merge, verify, write, whole or not at all.

import { messageOf } from "../text/plain.ts";
import type { Project } from "../work/project.ts";
import { AGAIN, attemptLanding, type Candidate, type Obstacle } from "./attempt.ts";
import { unsettledConflict } from "./settled.ts";

/** From this attempt on, the landing lock is held throughout, so that a slow `verify` is not overtaken for ever. */
const HOLD_FROM = 3;
const MOST_ATTEMPTS = 6;

/** Candidates of one project write one at a time, across processes. */
export class LandingQueue {
  readonly #project: Project;

  constructor(project: Project) {
    this.#project = project;
  }

  /** Undefined once the candidate has landed. `signal` gives up at any point before the write, and then this throws. */
  async submit(candidate: Candidate, signal: AbortSignal): Promise<Obstacle | undefined> {
    const project = this.#project;
    const { work, verifiedTree } = candidate;
    const landing = { ...candidate, signal };
    try {
      const unsettled = await unsettledConflict(candidate);
      if (unsettled) return unsettled;
      // Those that come verified come by the hundred, and would all verify again a tree that the first then changes.
      for (let count = verifiedTree ? HOLD_FROM : 1; count < HOLD_FROM; count++) {
        const result = await attemptLanding(landing, (step) => project.withLandingLock(step, signal));
        if (result !== AGAIN) return result;
      }
      return await project.withLandingLock(async () => {
        for (let count = HOLD_FROM; count <= MOST_ATTEMPTS; count++) {
          const result = await attemptLanding(landing, (step) => step());
          if (result !== AGAIN) return result;
        }
        throw new Error("its files keep changing in the checkout");
      }, signal);
    } catch (error) {
      if (signal.aborted) throw error;
      work.lease.advance({ type: "noted", facts: { recovery: work.workspace.exists ? "landing" : undefined } });
      const place = `commit ${work.commits.after} of ${project.repo.folder}`;
      throw new Error(`Nothing was applied: ${messageOf(error)}. The work is held in ${place}; "apply" tries again.`);
    }
  }
}
