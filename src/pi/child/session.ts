import type { Usage } from "@earendil-works/pi-ai";
import type { AgentSession, AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { Child, ChildListener, ChildSpec, Isolation, RequestGate, ToolCall } from "../../drivers/child.ts";
import { type Invocation, type Launch, launchIn } from "../../exec/launch.ts";
import type { Reply } from "../../rules/lifecycle/verdict.ts";
import { capabilityOf, GIT_TOOL, isWriter, WEB_SWITCH } from "../../rules/rights/capability.ts";
import { oneLine } from "../../text/plain.ts";
import type { Dialogs } from "../dialogs.ts";
import type { Host } from "../host.ts";
import { enclosureOf, workspaceFolderFor } from "../isolation.ts";
import { pathGuard } from "../path-guard.ts";
import { Shell } from "../shell.ts";
import { openTranscript } from "../transcript.ts";
import { releaseModules } from "./copies.ts";
import { routeCommands } from "./extension-commands.ts";
import { childExtensions, extensionWithHandlers, keepParentsProviders } from "./extensions.ts";
import { Gate, textOf } from "./gate.ts";
import { showingGitAsBash } from "./git/hooks.ts";
import { gitReaderOf, gitTool } from "./git/tool.ts";
import { Prefix } from "./prefix.ts";
import { ProviderResponse, replyOf } from "./reply.ts";
import { childResources, keepRole } from "./resources.ts";
import { shutDownCopies } from "./shutdown.ts";
import { ownTools, webSwitch, webToolsAmong } from "./tools.ts";
import { viewTools } from "./view-tools.ts";

/** Each chunk of a reply raises several events, and each telling sets the stall timer anew. */
const TELL_BUSY_EVERY_MS = 5;

/** A child as a Pi session in this process. */
export class PiChild implements Child {
  readonly #host: Host;
  readonly #spec: ChildSpec;
  readonly #dialogs: Dialogs;
  readonly #shell: Shell;
  #session!: AgentSession;
  #gate!: Gate;
  #listener!: ChildListener;
  #requests!: RequestGate;
  #response = new ProviderResponse();
  /** Set once the provider has refused in a way that no retry mends. */
  #isRefused = false;
  #bound = false;
  #halting = new AbortController();
  #reply?: Reply;
  #toldText?: string;
  /** Whether the model has sent a byte since the last request began. */
  #modelSpoke = true;
  #toldBusyAt = -Infinity;

  private constructor(host: Host, spec: ChildSpec, dialogs: Dialogs) {
    this.#host = host;
    this.#spec = spec;
    this.#dialogs = dialogs;
    this.#shell = new Shell(host, spec.id, spec.isolation && (() => this.#isolation));
  }

  /** Only for a child with a workspace. After a resume, that is its new supervisor's. */
  get #isolation(): Isolation {
    return (this.#listener?.isolation ?? this.#spec.isolation) as Isolation;
  }

  async #launchForExtension(command: Invocation): Promise<Launch> {
    const ended = await this.#listener.extensionCommand(
      oneLine(`An extension's command: ${command.argv.join(" ")}`, 300),
    );
    const invocation = { ...command, env: this.#shell.marked(command.env) };
    const launch = await launchIn(enclosureOf(this.#host, this.#isolation), invocation);
    return { ...launch, end: (hasFailed) => launch.end(hasFailed).then(ended) };
  }

  static async open(host: Host, spec: ChildSpec, dialogs: Dialogs): Promise<Child> {
    const child = new PiChild({ ...host, skillFiles: spec.plan.skills }, spec, dialogs);
    await child.#createSession();
    child.#attach();
    return child;
  }

  async #createSession(): Promise<void> {
    const host = this.#host;
    const { sdk, session: parent } = host;
    const { plan, cwd, isolation, transcriptFile, journal } = this.#spec;
    const slash = plan.model.indexOf("/");
    const isParents = plan.model === `${parent.model?.provider}/${parent.model?.id}`;
    const model = isParents
      ? parent.model
      : parent.modelRuntime.getModel(plan.model.slice(0, slash), plan.model.slice(slash + 1));
    if (!model) throw new Error(`The model ${plan.model} is no longer available.`);

    const extensions = await childExtensions(host, this.#spec);
    const listener = (): ChildListener => this.#listener;
    const own = ownTools(host, cwd, plan.tools, this.#shell, listener);
    if (plan.tools.includes(WEB_SWITCH)) own.push(webSwitch(plan.tools));
    if (isolation) {
      own.push(...viewTools(host, cwd, plan.tools, () => this.#isolation.files));
      routeCommands(extensions, {
        folderFor: (folder) => workspaceFolderFor(host, isolation, cwd, folder),
        launch: (command) => this.#launchForExtension(command),
      });
    }
    if (plan.tools.includes(GIT_TOOL)) {
      const reader = gitReaderOf(sdk, this.#spec, () => this.#isolation);
      own.push(gitTool(sdk, reader));
      extensions.extensions = showingGitAsBash(host, extensions.extensions, reader);
    }
    // Tools that no copy registers, such as MCP tools, are the parent's own, called with the child's context.
    const lent = plan.tools
      .filter((name) => !own.some((tool) => tool.name === name))
      .filter((name) => !extensions.extensions.some(({ tools }) => tools.has(name)))
      .flatMap((name) => parent.extensionRunner.getToolDefinition(name) ?? this.#embeddersTool(name) ?? []);
    const fileWriters = own.map(({ name }) => name).filter((name) => capabilityOf(name) === "write");
    this.#gate = new Gate(
      plan.tools,
      fileWriters,
      {
        listener,
        isHalting: () => this.#halting.signal.aborted,
        origin: {
          agentDir: sdk.getAgentDir(),
          run: this.#spec.id,
          project: plan.project,
          cwd,
          workspace: isolation?.root,
        },
        guard: isolation && pathGuard(host, () => this.#isolation, cwd),
      },
      plan.scopes,
    );
    const transcript = openTranscript(sdk, transcriptFile, cwd, journal);
    const prefix = new Prefix(transcript, plan);
    const handlers = prefix.handlers();
    if (!handlers.has("before_agent_start")) handlers.set("before_agent_start", [keepRole]);
    // Pi would pay for a summary of a child that has finished. A resume makes one if it is needed.
    handlers.set("session_before_compact", [
      async () => ({ cancel: this.#reply?.stopReason === "stop" && !this.#toldText }),
    ]);
    extensions.extensions.push(extensionWithHandlers(host, "<belay:requests>", handlers));
    extensions.extensions = this.#gate.around(host, extensions.extensions);

    // Warming the cache would be a model request after a pause.
    const settings = { ...parent.settingsManager.getSettings(), cacheWarming: "off", steeringMode: "all" } as const;
    const { session } = await sdk.createAgentSession({
      cwd,
      model,
      thinkingLevel: plan.thinking,
      modelRuntime: parent.modelRuntime,
      tools: [...plan.tools],
      customTools: [...own, ...lent],
      resourceLoader: childResources(host, this.#spec, extensions),
      settingsManager: sdk.SettingsManager.inMemory(settings, {
        projectTrusted: parent.settingsManager.isProjectTrusted(),
      }),
      sessionManager: transcript,
    });
    keepParentsProviders(extensions);
    prefix.attach(session);
    // A granted tool is declared to the child, even one that the parent reaches only through another tool.
    session.setActiveToolsByName([...plan.tools]);
    this.#session = session;
  }

  /** A tool that a program which embeds Pi gave to the parent's session. */
  #embeddersTool(name: string): ReturnType<AgentSession["getToolDefinition"]> {
    const { session } = this.#host;
    const isEmbedders = session.getAllTools().some((tool) => tool.name === name && tool.sourceInfo.source === "sdk");
    return isEmbedders ? session.getToolDefinition(name) : undefined;
  }

  #attach(): void {
    const { agent } = this.#session;
    // One call at a time, so that a pause falls between two calls and each result reaches the disk as it comes.
    if (isWriter(this.#spec.plan.tools)) agent.toolExecution = "sequential";
    const { finishTurn, prepareRequest, onResponse, onProviderStreamEvent } = agent;
    agent.prepareRequest = async (request, signal) => {
      const prepared = await prepareRequest?.(request, signal);
      await this.#listener.beforeRequest(this.#session.sessionManager.getLeafId() ?? "");
      this.#response = new ProviderResponse();
      if (!(await this.#requests.mayAsk(this.#halting.signal))) this.#abort();
      // Silence adds up over retries.
      else if (this.#modelSpoke) this.#listener.modelBusy();
      this.#modelSpoke = false;
      return prepared ?? undefined;
    };
    agent.onResponse = (response, model) => {
      this.#heardFromModel();
      this.#response.began(response);
      return onResponse?.(response, model);
    };
    agent.onProviderStreamEvent = (data, model) => {
      this.#heardFromModel();
      this.#response.streamed(data);
      return onProviderStreamEvent?.(data, model);
    };
    agent.finishTurn = async (turn, signal) => {
      const decision = await finishTurn?.(turn, signal);
      const { stopReason } = turn.message;
      if (stopReason !== "error" && stopReason !== "aborted") this.#listener.turnEnded(turn.toolResults.length > 0);
      if (!this.#halting.signal.aborted && !this.#isRefused) return decision ?? undefined;
      // Ending the loop is not enough: Pi would still retry, compact or take up a queued message.
      this.#abort();
      return { action: "end" };
    };
    this.#session.subscribe((event) => this.#observe(event));
  }

  #heardFromModel(): void {
    this.#modelSpoke = true;
    const now = performance.now();
    if (now - this.#toldBusyAt < TELL_BUSY_EVERY_MS) return;
    this.#toldBusyAt = now;
    this.#listener.modelBusy();
  }

  #modelIsIdle(): void {
    this.#toldBusyAt = -Infinity;
    this.#listener.modelIdle();
  }

  #observe(event: AgentSessionEvent): void {
    if (event.type === "message_update" || event.type === "compaction_start") this.#heardFromModel();
    if (event.type === "message_update") this.#requests.answered();
    if (event.type === "compaction_end") {
      this.#modelIsIdle();
      this.#spend(event.result?.usage);
      if (event.result) this.#listener.contextFilled?.(undefined);
    }
    if (event.type === "tool_execution_update") this.#listener.printed?.(textOf(event.partialResult?.content));
    if (event.type !== "message_end") return;
    const { message } = event;
    if (message.role === "toolResult") this.#spend(message.usage);
    if (message.role === "user" && (this.#toldText === "" || message.content === this.#toldText)) {
      this.#toldText = undefined;
      // Pi writes the message to the transcript right after this event.
      queueMicrotask(() => this.#listener.heard());
    }
    if (message.role !== "assistant") return;
    const { stopReason, errorMessage = "" } = message;
    this.#reply = replyOf(message);
    if (stopReason === "error")
      this.#isRefused = this.#requests.failed(this.#response.failure(errorMessage, this.#session.settingsManager));
    else if (stopReason !== "aborted") this.#requests.answered();
    this.#modelSpoke ||= stopReason !== "error";
    if (this.#modelSpoke) this.#modelIsIdle();
    this.#listener.said(this.#reply.text);
    this.#spend(message.usage, message);
    const [used, room] = [message.usage?.totalTokens, this.#session.model?.contextWindow];
    if (used && room) this.#listener.contextFilled?.(used / room);
  }

  #spend(usage: Usage | undefined, from: { provider?: string; model?: string } = {}): void {
    if (!usage?.totalTokens && !usage?.cost.total) return;
    const { provider = this.#session.model?.provider ?? "", model = this.#session.model?.id ?? "" } = from;
    this.#listener.spent(usage.totalTokens, usage.cost.total, usage.cacheRead);
    // No one reads a worker's session, which would grow for as long as it runs.
    if (this.#spec.isHosted) return;
    try {
      this.#host.pi.appendUsage({ kind: "subagent", provider, model, usage, note: this.#spec.name });
    } catch {
      // The parent's session is gone. The run's own record has the usage.
    }
  }

  /** Only now, so that an extension that asks a question as it starts has a supervisor to wait through. */
  async #bind(): Promise<void> {
    if (this.#bound) return;
    // An extension may read its rules from the child's folder as it starts.
    if (this.#session.extensionRunner.hasHandlers("session_start")) await this.#listener.folderReady();
    this.#bound = true;
    const parent = this.#host.session.extensionRunner;
    const asker = {
      name: this.#spec.name,
      signal: () => this.#halting.signal,
      wait: <T>(answer: Promise<T>) => this.#listener.waitForUser(answer),
    };
    await this.#session.bindExtensions({
      mode: parent.createContext().mode,
      uiContext: parent.hasUI() ? this.#dialogs.uiFor(asker, this.#session.extensionRunner.getUIContext()) : undefined,
      onError: ({ extensionPath, event, error }) => {
        // A copy's MCP servers are already connected, in the parent.
        if (event !== "register_mcp_server")
          this.#listener.note(`Extension ${extensionPath} failed in ${event}: ${error}`);
      },
    });
    // As it starts, a copy of pi-web-access may switch its tools off.
    const active = this.#session.getActiveToolNames();
    const off = webToolsAmong(this.#spec.plan.tools).filter((name) => !active.includes(name));
    if (off.length) this.#session.setActiveToolsByName([...active, ...off]);
  }

  async run(text: string, listener: ChildListener, requests: RequestGate): Promise<Reply | undefined> {
    this.#requests = requests;
    this.#isRefused = false;
    this.#listener = listener;
    this.#halting = new AbortController();
    this.#reply = undefined;
    this.#modelSpoke = true;
    await this.#bind();
    if (this.#halting.signal.aborted) return undefined;
    // Extensions may rewrite a prompt, so the next user message counts as this one, whatever it says.
    this.#toldText = "";
    await this.#session.prompt(text, {
      expandPromptTemplates: false,
      source: "extension",
      streamingBehavior: "followUp",
    });
    await this.#session.waitForIdle();
    return this.#reply;
  }

  tell(text: string): void {
    this.#toldText = text;
    this.#session.agent.steer({ role: "user", content: text, timestamp: Date.now() });
  }

  #abort(): void {
    this.#session.clearQueue();
    void this.#session.abort();
  }

  halt(): void {
    this.#halting.abort();
    if (!this.#gate.isBusy) this.#abort();
  }

  cut(): ToolCall[] {
    const calls = this.#gate.cuttable();
    this.#abort();
    return calls;
  }

  endProcesses(): Promise<void> {
    return this.#shell.endAll();
  }

  async close(): Promise<void> {
    this.#halting.abort();
    if (this.#bound) await shutDownCopies(this.#session);
    this.#session.dispose();
    releaseModules(this.#session.resourceLoader.getExtensions());
    await this.endProcesses();
  }
}
