import { EventEmitter } from "node:events";
import type { ToolCall } from "@earendil-works/pi-ai";
import { registerAll } from "../../../src/surfaces/extension/register.ts";
import { PACKAGE } from "../world.ts";
import { brokeOff, Conversation, callsIn, outcomeOf } from "./conversation.ts";
import { loadTui, piSdk } from "./sdk.ts";
import { FakeSession } from "./session.ts";
import { FakeUi } from "./ui.ts";

export type Mode = "print" | "json" | "rpc" | "tui";

const sdk = Object.create(piSdk, {
  AgentSession: { value: FakeSession },
  tui: { get: loadTui },
  loadValidator: { value: () => import("typebox/value") },
});

/** A parent Pi with Belay as its one extension. Its model can call Belay's tools, and no others. */
export class FakePi {
  readonly ui: FakeUi;
  /** What Pi gives to a command, a tool or a handler. */
  readonly ctx;
  readonly events = new EventEmitter();
  readonly #session: FakeSession;
  readonly #print: (event: object) => void;
  readonly #commands = new Map();
  #handlers: { type: string; handle(event: object, ctx: object): Promise<object> }[] = [];
  #system = "";
  #turn?: { aborting: AbortController; ended: Promise<void> };

  /** `print` gets the events that Pi's JSON and RPC modes would print. */
  constructor(cwd: string, args: string[], mode: Mode, print: (event: object) => void) {
    const hasUI = mode === "rpc" || mode === "tui";
    this.#print = print;
    this.#session = new FakeSession(cwd, args, () => this.ctx);
    this.ui = new FakeUi(hasUI ? print : () => {});
    const { sessionManager, settingsManager, model } = this.#session;
    this.ctx = {
      cwd,
      mode,
      hasUI,
      ui: hasUI ? this.ui : { ...this.ui, confirm: async () => false },
      sessionManager,
      model,
      isIdle: () => !this.#turn,
      isProjectTrusted: () => settingsManager.isProjectTrusted(),
      abort: () => void this.abort(),
    };
    this.#session.abort = () => this.abort();
  }

  /** Loads Belay. That part is synchronous, so no other fake process can see the environment meanwhile. */
  start(reason = "startup") {
    registerAll(this.#extensionApi(), sdk, PACKAGE, true);
    return this.#emit({ type: "session_start", reason });
  }

  /** Resolves when a slash command has returned, or when the parent's turn has begun. */
  async prompt(text: string) {
    const [, name, words] = /^\/(\S+) ?(.*)$/s.exec(text) ?? [];
    if (this.#commands.has(name)) return this.#commands.get(name).handler(words, this.ctx);
    await this.idle();
    this.#takeTurn(async () => {
      const systemPromptOptions = { sections: {} };
      const { message } = (await this.#emit({ type: "before_agent_start", prompt: text, systemPromptOptions })) ?? {};
      this.#system = Object.entries(systemPromptOptions.sections)
        .map(([name, body]) => `<${name}>\n${body}\n</${name}>`)
        .join("\n");
      this.#conversation().addUserMessage(text);
      if (message) this.#addMessage(message);
    });
  }

  async idle() {
    while (this.#turn) await this.#turn.ended;
  }

  /** Escape. */
  abort() {
    this.#turn?.aborting.abort();
    return this.idle();
  }

  async reload() {
    await this.#emit({ type: "session_shutdown", reason: "reload" });
    this.#handlers = [];
    this.events.removeAllListeners();
    await this.start("reload");
  }

  /** Quitting. Belay tells it from Escape by this method's name, which is Pi's. */
  async dispose() {
    this.#turn?.aborting.abort();
    await this.#emit({ type: "session_shutdown", reason: "quit" });
    await this.idle();
  }

  #extensionApi() {
    const session = this.#session;
    return {
      events: {
        emit: (channel, data) => void this.events.emit(channel, data),
        on: (channel, listener) => this.events.on(channel, listener),
      },
      on: (type, handle) => void this.#handlers.push({ type, handle }),
      registerTool: (tool) => session.tools.set(tool.name, tool),
      registerCommand: (name, command) => this.#commands.set(name, command),
      registerMessageRenderer() {},
      getCommands: () => [...this.#commands.keys()].map((name) => ({ name })),
      getActiveTools: () => session.getActiveToolNames(),
      getAllTools: () => [...session.tools.values()],
      getPendingNamespaces: () => [],
      appendEntry: (type, data) => session.sessionManager.appendCustomEntry(type, data),
      sendMessage: (message, { triggerTurn = false } = {}) => {
        if (this.#turn) throw new Error("The fake Pi has no queue for a message that comes during a turn.");
        this.#addMessage(message);
        if (triggerTurn) this.#takeTurn();
      },
    };
  }

  #conversation() {
    const session = this.#session;
    const setUp = { tools: session.getActiveToolNames(), thinking: session.thinkingLevel };
    return new Conversation(session.sessionManager, session.model, setUp);
  }

  #addMessage({ customType, content, display, details }) {
    this.#session.sessionManager.appendCustomMessageEntry(customType, content, display, details);
    this.#print({ type: "message_end", message: { role: "custom", customType, content, display, details } });
  }

  /** Resolves with the last answer that a handler gave. */
  async #emit(event: { type: string } & Record<string, unknown>) {
    let answer: object | undefined;
    for (const { handle } of this.#handlers.filter(({ type }) => type === event.type))
      answer = (await handle(event, this.ctx)) ?? answer;
    return answer;
  }

  #takeTurn(prepare = async () => {}) {
    const aborting = new AbortController();
    const { signal } = aborting;
    const take = async () => {
      await prepare();
      do await this.#answer(signal);
      while (!signal.aborted && (await this.#goesOn()));
      this.#turn = undefined;
      await this.#emit({ type: "agent_settled", aborted: signal.aborted });
      this.#print({ type: "agent_settled" });
    };
    this.#turn = { aborting, ended: take() };
  }

  async #answer(signal: AbortSignal) {
    const conversation = this.#conversation();
    this.#print({ type: "agent_start" });
    for (let more = true; more; ) {
      const reply = await conversation.ask(this.#system, signal);
      for (const call of callsIn(reply)) conversation.addResult(call, await this.#call(call, signal));
      more = !brokeOff(reply) && callsIn(reply).length > 0;
    }
    this.#print({ type: "agent_end" });
  }

  async #goesOn() {
    const { entries = [], continue: goesOn } = (await this.#emit({ type: "agent_before_settle", entries: [] })) ?? {};
    for (const entry of entries) this.#addMessage(entry);
    return goesOn;
  }

  async #call({ id: toolCallId, name: toolName, arguments: args }: ToolCall, signal: AbortSignal) {
    const start = { type: "tool_execution_start", toolCallId, toolName, args };
    await this.#emit(start);
    this.#print(start);
    const onUpdate = (partialResult) => this.#print({ type: "tool_execution_update", toolName, partialResult });
    const outcome = await outcomeOf(() => {
      const tool = this.#session.tools.get(toolName);
      if (!tool) throw new Error(`The fake parent cannot run "${toolName}". Use the real Pi for this test.`);
      return tool.execute(toolCallId, tool.prepareArguments(args), signal, onUpdate, this.ctx);
    });
    this.#print({ type: "tool_execution_end", toolCallId, toolName, ...outcome });
    // A copy, as a file would hold it.
    return JSON.parse(JSON.stringify(outcome));
  }
}
