// Providers charge far less for the start of a request that they have seen before. So a child that goes on from
// another's conversation sends that one's prompt and tools unchanged, where it can:
//
//   the lender's prompt, tools and messages │ the mark: its role, and the tools that it holds │ its task, its turns
//
// Pi still writes the child's own prompt and tools into its transcript, and only they are ever run. They are left out
// of each request for as long as the mark is in it.
import { hash, randomUUID } from "node:crypto";
import type { AgentSession, Extension, SessionManager } from "@earendil-works/pi-coding-agent";
import { hasWorkspace } from "../../contract/run.ts";
import { isObject } from "../../contract/values.ts";
import { isWriter } from "../../rules/rights/capability.ts";
import type { Plan } from "../../store/record.ts";
import { conversationOf } from "../transcript.ts";
import { roleOf } from "./resources.ts";

const MARK = "belay-prefix";

/** A child that has asked this often for what it lacks needs its own tools declared more than it needs the cache. */
const MOST_REFUSALS = 2;

interface Lender {
  /** A cache is one model's. */
  model: string;
  /** The session's id, by which providers find its cache. */
  session: string;
  isParent: boolean;
  /** What Pi lays over each of the lender's requests, and so is not in its transcript. */
  forcedPrompt?: string;
  hiddenTools?: string[];
}

/** How to call the tools that Pi does not declare to a parent by default. */
const SIGNATURES: Record<string, string> = {
  grep: "grep {pattern, path?, glob?}",
  find: "find {pattern, path?}",
  ls: "ls {path?}",
  belay_git: "belay_git {args: string[]}",
  belay_ask: "belay_ask {question}",
};

const heldTools = ({ tools }: Plan): string =>
  `Your only tools, whatever else is or is not listed: ${tools.map((tool) => SIGNATURES[tool] ?? tool).join("; ") || "none"}.`;

function markIn(manager: Pick<SessionManager, "getBranch">): Lender | undefined {
  const entry = manager.getBranch().find((entry) => entry.type === "custom_message" && entry.customType === MARK);
  return entry && "details" in entry ? (entry.details as Lender) : undefined;
}

function withMark(conversation: string, plan: Plan, lender: Lender): string {
  const last = conversation.trimEnd().split("\n").at(-1);
  if (!last) return conversation;
  const role = lender.isParent ? roleOf(plan) : [];
  const mark = {
    type: "custom_message",
    id: randomUUID().slice(0, 8),
    parentId: JSON.parse(last).id,
    timestamp: new Date().toISOString(),
    customType: MARK,
    content: `[Belay] ${[...role, heldTools(plan)].join("\n")}`,
    display: false,
    details: lender,
  };
  return `${conversation}${JSON.stringify(mark)}\n`;
}

/** The parent's conversation. It is marked if the fork only observes, and nothing gives it another prompt. */
export function forkedConversation(parent: AgentSession, plan: Plan): string {
  const { sessionManager, model, agent } = parent;
  const conversation = conversationOf(sessionManager);
  const hasOwnPrompt = plan.prompt || plan.skills || plan.extensions || plan.cwd !== sessionManager.getCwd();
  const isOtherModel = plan.model !== `${model?.provider}/${model?.id}`;
  if (isWriter(plan.tools) || hasWorkspace(plan.mode) || hasOwnPrompt || isOtherModel) return conversation;
  // Both are private. Without them the prefix may differ, which costs money and nothing else.
  const forcedPrompt = Reflect.get(parent, "_runSystemPromptOptions")?.forceSystemPrompt;
  const hiddenTools = [...(Reflect.get(parent, "_hiddenDeclarations") ?? [])];
  const session = agent.sessionId ?? parent.sessionId;
  return withMark(conversation, plan, { model: plan.model, session, isParent: true, forcedPrompt, hiddenTools });
}

/** A child's conversation, for a side question. A fork's has its mark already. */
export function askedConversation(child: SessionManager, plan: Plan): string {
  const conversation = conversationOf(child);
  const lender = { model: plan.model, session: child.getSessionId(), isParent: false };
  return markIn(child) ? conversation : withMark(conversation, plan, lender);
}

/** Anthropic caches whole blocks. The part of the prompt that names the workspace gets one of its own, after the cached one. */
function withFolderApart(system: unknown): unknown {
  const last = Array.isArray(system) ? system.at(-1) : undefined;
  const at = isObject(last) && typeof last.text === "string" ? last.text.lastIndexOf("<cwd>") : -1;
  if (at <= 0 || !Array.isArray(system)) return system;
  return [
    ...system.slice(0, -1),
    { ...last, text: last.text.slice(0, at) },
    { type: "text", text: last.text.slice(at) },
  ];
}

/** Makes one child's requests start as its lender's did, or else as those of the other children of its agent do. */
export class Prefix {
  readonly #plan: Plan;
  readonly #lender?: Lender;
  #refusals = 0;

  constructor(transcript: SessionManager, plan: Plan) {
    const lender = markIn(transcript);
    this.#plan = plan;
    this.#lender = lender?.model === plan.model ? lender : undefined;
  }

  /** Hooks for an extension of the child's. */
  handlers(): Extension["handlers"] {
    const handlers: Extension["handlers"] = new Map();
    const systemPrompt = this.#lender?.forcedPrompt;
    if (systemPrompt !== undefined) handlers.set("before_agent_start", [async () => ({ systemPrompt })]);
    if (this.#lender) handlers.set("message_end", [async (event) => this.#explainRefusal(event)]);
    return handlers;
  }

  /** Pi says of a declared tool with nothing behind it only that it was not found. */
  #explainRefusal(event: unknown): object | undefined {
    const { message } = event as { message: { role: string; toolName?: string; isError?: boolean } };
    const { role, toolName = "", isError } = message;
    if (role !== "toolResult" || !isError || this.#plan.tools.includes(toolName)) return undefined;
    this.#refusals++;
    const text = `"${toolName}" was not granted to you. ${heldTools(this.#plan)}`;
    return { message: { ...message, content: [{ type: "text", text }] } };
  }

  attach({ agent }: AgentSession): void {
    const { transformContext, onPayload } = agent;
    const lender = this.#lender;
    if (lender) {
      agent.sessionId = lender.session;
      const isShown = ({ name }: { name: string }): boolean => !lender.hiddenTools?.includes(name);
      // Before any hook, which then sees the same messages as it saw in the lender.
      agent.transformContext = async (all, signal) => {
        const at = all.findIndex((message) => message.role === "custom" && message.customType === MARK);
        const lent = all.flatMap((message, index): typeof all => {
          if (message.role !== "system") return [message];
          if (index > at) return [];
          return [message.toolsAdded ? { ...message, toolsAdded: message.toolsAdded.filter(isShown) } : message];
        });
        const messages = at < 0 || this.#refusals >= MOST_REFUSALS ? all : lent;
        return (await transformContext?.(messages, signal)) ?? messages;
      };
    }
    if (lender?.isParent) return;
    const { project, agent: name } = this.#plan;
    agent.onPayload = async (given, model) => {
      const payload = (await onPayload?.(given, model)) ?? given;
      if (!isObject(payload)) return payload;
      // Not through the session's id, by which Pi also keeps each child's connection to the provider.
      if (payload.prompt_cache_key) return { ...payload, prompt_cache_key: hash("sha256", `${project}\n${name}`) };
      return model.api === "anthropic-messages" ? { ...payload, system: withFolderApart(payload.system) } : payload;
    };
  }
}
