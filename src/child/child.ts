// All that the rest of Belay knows about Pi.
import type { Thinking } from "../contract/run.ts";
import type { Reply } from "../lifecycle/verdict.ts";
import type { ParentTools } from "../rights/grant.ts";
import type { ModelCatalog } from "../rights/model.ts";
import type { JournaledCall } from "../store/journal.ts";
import type { Plan } from "../store/record.ts";

export interface ToolCall {
  id: string;
  /** The tool and its main argument. */
  summary: string;
  /** True when only a snapshot can tell what the call changed. */
  opaque: boolean;
}

/** What a child tells its supervisor, and asks of it. */
export interface ChildListener {
  modelBusy(): void;
  modelIdle(): void;
  /** The last message given to the child is in its transcript. */
  heard(): void;
  said(text: string): void;
  spent(tokens: number, cost: number): void;
  /** Called before the next request is made, so a `tell` or `halt` from inside it takes effect in time. */
  turnEnded(more: boolean): void;
  /** A rejection keeps the call from running. */
  callStarting(call: ToolCall): Promise<void>;
  callEnded(call: ToolCall, ok: boolean, text: string): Promise<void>;
  writeFile(path: string, content: string): Promise<void>;
  askParent(question: string): Promise<string>;
  waitForUser<T>(answer: Promise<T>): Promise<T>;
  note(text: string): void;
}

export interface Child {
  /** Resolves with the model's last reply when the child's loop is over. */
  run(text: string, listener: ChildListener): Promise<Reply | undefined>;
  tell(text: string): void;
  /** No new tool call and no new model request. */
  halt(): void;
  /** Ends the running calls, file writes excepted, and names them. */
  cut(): string[];
  /** Ends whatever the child's commands left running. */
  endProcesses(): Promise<void>;
  close(): Promise<void>;
}

export interface ChildSpec {
  id: string;
  name: string;
  plan: Plan;
  transcriptFile: string;
  /** Asked only if the transcript has calls without results. */
  journal(): JournaledCall[];
}

/** The Pi session that launches children. */
export interface Parent {
  readonly agentDir: string;
  readonly cwd: string;
  readonly session: string;
  /** False where no model is there to answer a child's question. */
  readonly canAnswer: boolean;
  isTrusted(): boolean;
  tools(): ParentTools;
  models(): ModelCatalog;
  thinking(): Thinking;
  /** Its conversation without the pending call, for `seedTranscript`. */
  conversation(): string;
  /** A child's conversation, in the same form. */
  conversationIn(transcriptFile: string): string;
  seedTranscript(transcriptFile: string, cwd: string, conversation: string): void;
  open(spec: ChildSpec): Promise<Child>;
}

/** Set in a child's commands, so that a Belay started there refuses to launch. */
export const DEPTH_MARKER = "BELAY_DEPTH";
