import type { Step, Verb } from "../../contract/manage.ts";
import { NeedsPi } from "../../contract/refusal.ts";
import type { Attempt } from "../../landing/apply.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import type { Session } from "../session.ts";
import type { RunHandle } from "../supervisor/supervisor.ts";

/** One verb, asked of one run. */
export interface VerbCall {
  store: Store;
  /** Missing outside Pi. */
  session?: Session;
  record: RunRecord;
  verb: Verb;
  caller: Caller;
}

/** How a verb went, and how its run stands now. */
export interface Result extends Attempt {
  record: RunRecord;
  /** Whether the run itself is the news: the verb waited for it. */
  isResult?: boolean;
  /** From `diff`. */
  patch?: Buffer;
  /** From `log`. */
  steps?: Step[];
  /** From `ask`: the run that took the side question. */
  aside?: RunRecord;
  /** From `ask`: the runs whose own questions kept it from being put. */
  blockers?: RunRecord[];
}

/** A verb that is under way. */
export interface Begun {
  /** Set if all that is left is to wait for this run, which is in this process. */
  run?: RunHandle;
  done: Promise<Result>;
}

/** For what only Pi can do. Call it before anything has changed. */
export function requireSession(session: Session | undefined): Session {
  if (!session) throw new NeedsPi("That needs a Pi session.");
  return session;
}
