import { Mutex } from "../base/mutex.ts";
import type { Ticket } from "../drivers/remote/protocol.ts";
import { Overtaken, type RemoteStore, remoteStoreOf } from "../drivers/remote/remote-store.ts";
import { fetchMessages, type Progress, pack, type RunTransfer, unpack } from "../drivers/remote/transfer.ts";
import type { Outcome } from "../rules/lifecycle/state.ts";
import type { Project } from "../work/project.ts";

/** Trying again on another worker would not help. */
export class NotRetryable extends Error {}

/** A worker's hold on a run's ref. It lasts until someone else moves or removes that ref. */
export class RefOwner {
  /** As last pushed. */
  transfer: RunTransfer;
  commit: string;
  readonly #remoteStore: RemoteStore;
  readonly #pushes = new Mutex();

  private constructor(remoteStore: RemoteStore, transfer: RunTransfer, commit: string) {
    this.#remoteStore = remoteStore;
    this.transfer = transfer;
    this.commit = commit;
  }

  /** Moves the ref before anything else, so that the last worker's next push fails. */
  static async take(project: Project, url: string, { run, stretch }: Ticket, attempt: number): Promise<RefOwner> {
    const remoteStore = remoteStoreOf(project.repo, url, run, `refs/visits/${run}-${stretch}-${attempt}`);
    // One at a time, so that runs which come together fetch the files that they share once.
    const commit = await project.exclusively(async () => {
      const fetched = await remoteStore.fetch("run");
      await remoteStore.forget(fetched);
      return fetched;
    });
    const transfer = commit ? await unpack(project.repo, commit) : undefined;
    if (!commit || transfer?.assignment.stretch !== stretch)
      throw new NotRetryable(`The worker did not find it in ${url}. Both sides need the same "remote.git".`);
    if (transfer.progress.attempt > attempt) throw new Overtaken("A later attempt has the run.");
    const refOwner = new RefOwner(remoteStore, transfer, commit);
    if (!transfer.progress.outcome) await refOwner.amend({ attempt });
    return refOwner;
  }

  /** Pushes take turns, in the order of their calls. */
  push(next: (last: RunTransfer) => RunTransfer | Promise<RunTransfer>): Promise<void> {
    return this.#pushes.run(async () => {
      const transfer = await next(this.transfer);
      const commit = await pack(this.#remoteStore.repo, transfer, this.commit);
      await this.#remoteStore.advance(commit, this.commit);
      this.transfer = transfer;
      this.commit = commit;
    });
  }

  /** Keeps the files and the transcript as they were last pushed. */
  amend(progress: Partial<Progress>): Promise<void> {
    return this.push((last) => ({ ...last, progress: { ...last.progress, ...progress } }));
  }

  async fail(error: string, usage = this.transfer.progress.usage): Promise<Outcome> {
    const outcome = { status: "failed", reason: "error", error } as const;
    await this.amend({ outcome, usage });
    return outcome;
  }

  async messages(): Promise<string[]> {
    return fetchMessages(this.#remoteStore, this.transfer.assignment.stretch).finally(() => this.#remoteStore.forget());
  }
}
