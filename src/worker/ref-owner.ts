import { Mutex } from "../base/mutex.ts";
import { fetchMessages } from "../drivers/remote/messages.ts";
import type { Ticket } from "../drivers/remote/protocol.ts";
import { Depot, Overtaken } from "../drivers/remote/remote-store.ts";
import { type Parcel, type Progress, pack, unpack } from "../drivers/remote/transfer.ts";
import type { Outcome } from "../rules/lifecycle/state.ts";
import type { Project } from "../work/project.ts";

/** Trying again on another worker would not help. */
export class Hopeless extends Error {}

/** A worker's hold on a run's ref. It lasts until someone else moves or removes that ref. */
export class Custody {
  /** As last pushed. */
  parcel: Parcel;
  commit: string;
  readonly #depot: Depot;
  readonly #pushes = new Mutex();

  private constructor(depot: Depot, parcel: Parcel, commit: string) {
    this.#depot = depot;
    this.parcel = parcel;
    this.commit = commit;
  }

  /** Moves the ref before anything else, so that the last worker's next push fails. */
  static async take(project: Project, url: string, { run, stretch }: Ticket, attempt: number): Promise<Custody> {
    const depot = new Depot(project.repo, url, run, `refs/visits/${run}-${stretch}-${attempt}`);
    // One at a time, so that runs which come together fetch the files that they share once.
    const commit = await project.exclusively(async () => {
      const fetched = await depot.fetch("run");
      await depot.forget(fetched);
      return fetched;
    });
    const parcel = commit ? await unpack(project.repo, commit) : undefined;
    if (!commit || parcel?.brief.stretch !== stretch)
      throw new Hopeless(`The worker did not find it in ${url}. Both sides need the same "remote.git".`);
    if (parcel.progress.attempt > attempt) throw new Overtaken("A later attempt has the run.");
    const custody = new Custody(depot, parcel, commit);
    if (!parcel.progress.outcome) await custody.amend({ attempt });
    return custody;
  }

  /** Pushes take turns, in the order of their calls. */
  push(next: (last: Parcel) => Parcel | Promise<Parcel>): Promise<void> {
    return this.#pushes.run(async () => {
      const parcel = await next(this.parcel);
      const commit = await pack(this.#depot.repo, parcel, this.commit);
      await this.#depot.advance(commit, this.commit);
      this.parcel = parcel;
      this.commit = commit;
    });
  }

  /** Keeps the files and the transcript as they were last pushed. */
  amend(progress: Partial<Progress>): Promise<void> {
    return this.push((last) => ({ ...last, progress: { ...last.progress, ...progress } }));
  }

  async fail(error: string, usage = this.parcel.progress.usage): Promise<Outcome> {
    const outcome = { status: "failed", reason: "error", error } as const;
    await this.amend({ outcome, usage });
    return outcome;
  }

  async messages(): Promise<string[]> {
    return fetchMessages(this.#depot, this.parcel.brief.stretch).finally(() => this.#depot.forget());
  }
}
