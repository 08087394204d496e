import { hash } from "node:crypto";
import type {
  Extension,
  ExtensionContext,
  ToolCallEvent,
  ToolCallEventResult,
  ToolExecutionEndEvent,
} from "@earendil-works/pi-coding-agent";
import { type AskedCall, type CallOrigin, recordCall } from "../../audit/record.ts";
import type { ChildListener, ToolCall } from "../../drivers/child.ts";
import { capabilityOf, observes } from "../../rules/rights/capability.ts";
import { type Scopes, scopableOf } from "../../rules/rights/scope.ts";
import { clip, inert, messageOf } from "../../text/plain.ts";
import type { Host } from "../host.ts";
import { fileNamedBy, type PathGuard } from "../path-guard.ts";
import { extensionWithHandlers } from "./extensions.ts";
import { ruleOnCommand, ruleOnFiles } from "./scope-check.ts";
import { describeCall } from "./tools.ts";

export function textOf(content: readonly { type: string; text?: string }[] | undefined): string {
  return (content ?? []).flatMap((part) => (part.type === "text" ? (part.text ?? "") : [])).join("\n");
}

export interface GateOwner {
  listener(): ChildListener;
  isHalting(): boolean;
  /** Who the audit report says made the calls. */
  origin: CallOrigin;
  /** Set for an isolated child. */
  guard?: PathGuard;
}

/** Every tool call passes here, a nested one too: first before the permission hooks, and again after them. */
export class Gate {
  readonly #granted: readonly string[];
  readonly #fileWriters: readonly string[];
  readonly #owner: GateOwner;
  readonly #scopes: Scopes | undefined;
  readonly #running = new Map<string, ToolCall & { cuttable: boolean }>();

  /** The tool and arguments of each call that has been asked for, and has no result yet. */
  readonly #asked = new Map<string, unknown>();

  /** `fileWriters` are the tools whose writes Belay makes itself. */
  constructor(
    granted: readonly string[],
    fileWriters: readonly string[],
    owner: GateOwner,
    scopes: Scopes | undefined,
  ) {
    this.#granted = granted;
    this.#fileWriters = fileWriters;
    this.#owner = owner;
    this.#scopes = scopes;
  }

  get isBusy(): boolean {
    return this.#running.size > 0;
  }

  cuttable(): ToolCall[] {
    return [...this.#running.values()].filter(({ cuttable }) => cuttable);
  }

  around(host: Host, extensions: readonly Extension[]): Extension[] {
    const enter = async (event: unknown): Promise<ToolCallEventResult | undefined> => {
      await this.#owner.listener().folderReady();
      return this.#check(event as ToolCallEvent);
    };
    const first: Extension["handlers"] = new Map([["tool_call", [enter]]]);
    first.set("tool_execution_start", [async (event) => this.#noteAsked(event as AskedCall & { toolCallId: string })]);
    const last: Extension["handlers"] = new Map();
    last.set("tool_call", [(event, ctx) => this.#admit(event as ToolCallEvent, ctx as ExtensionContext | undefined)]);
    last.set("tool_execution_end", [(event) => this.#ended(event as ToolExecutionEndEvent)]);
    return [
      extensionWithHandlers(host, "<belay:rights>", first),
      ...extensions,
      extensionWithHandlers(host, "<belay:journal>", last),
    ];
  }

  #noteAsked(call: AskedCall & { toolCallId: string }): void {
    this.#asked.set(call.toolCallId, [call.toolName, call.args]);
    recordCall(this.#owner.origin, call);
  }

  #check({ toolName }: ToolCallEvent): ToolCallEventResult | undefined {
    if (!this.#granted.includes(toolName)) return { block: true, reason: `"${toolName}" was not granted to you.` };
    return this.#owner.isHalting() ? { block: true, reason: "This call did not run: the run is pausing." } : undefined;
  }

  /** Why the call is outside its tool's scopes, if it is. */
  async #whyOutOfScope({ toolName, input }: ToolCallEvent, ctx?: ExtensionContext): Promise<string | undefined> {
    const tool = scopableOf(toolName);
    const scopes = tool && this.#scopes?.[tool];
    if (!scopes) return undefined;
    const { verdict, reason, subject } =
      tool === "bash"
        ? ruleOnCommand((input as { command?: unknown }).command, scopes)
        : await ruleOnFiles(input, scopes, this.#owner.origin, this.#owner.guard);
    if (verdict === "allow") return undefined;
    if (verdict === "deny") return reason;
    if (!ctx?.hasUI) return `There is no user to ask. ${reason}`;
    return (await ctx.ui.confirm(`Allow this call of ${tool}?`, inert(subject)))
      ? undefined
      : `The user did not agree. ${reason}`;
  }

  async #checkScope(event: ToolCallEvent, ctx?: ExtensionContext): Promise<ToolCallEventResult | undefined> {
    const why = await this.#whyOutOfScope(event, ctx).catch(messageOf);
    // A pause may have come while the user was being asked.
    return (
      this.#check(event) ?? (why === undefined ? undefined : { block: true, reason: `This call did not run. ${why}` })
    );
  }

  async #admit(event: ToolCallEvent, ctx?: ExtensionContext): Promise<ToolCallEventResult | undefined> {
    const refusal = this.#check(event) ?? (this.#scopes && (await this.#checkScope(event, ctx)));
    if (refusal) return refusal;
    const { toolCallId: id, toolName, input } = event;
    const writesFile = this.#fileWriters.includes(toolName);
    const call: ToolCall & { cuttable: boolean } = {
      id,
      ...describeCall(toolName, input),
      command: toolName === "bash" ? String((input as { command?: unknown }).command) : undefined,
      opaque: !writesFile && !observes(toolName),
      cuttable: false,
    };
    this.#running.set(id, call);
    try {
      const capability = capabilityOf(toolName);
      if (capability === "read" || capability === "write") {
        // Here, after every other hook, since a hook may change the arguments.
        const use = toolName === "ls" ? "list" : capability;
        const { guard, origin } = this.#owner;
        call.targets = guard
          ? await guard.vet(input as Record<string, unknown>, use, !writesFile)
          : [fileNamedBy(input, origin.cwd) ?? []].flat();
      }
      await this.#owner.listener().callStarting(call);
      call.cuttable = !writesFile;
      return undefined;
    } catch (error) {
      this.#running.delete(id);
      return { block: true, reason: `This call did not run: ${messageOf(error)}` };
    }
  }

  async #ended({ toolCallId, isError, result }: ToolExecutionEndEvent): Promise<void> {
    this.#owner.listener().callAnswered(hash("sha256", JSON.stringify([this.#asked.get(toolCallId), result?.content])));
    this.#asked.delete(toolCallId);
    const call = this.#running.get(toolCallId);
    if (!call) return;
    call.cuttable = false;
    const output: unknown = result?.details?.fullOutputPath;
    if (typeof output === "string") this.#owner.guard?.allowReading(output);
    try {
      await this.#owner.listener().callEnded(call, !isError, clip(textOf(result?.content), 500));
    } finally {
      this.#running.delete(toolCallId);
    }
  }
}
