import type { ToolCall } from "@earendil-works/pi-ai";
import type { Child, ChildListener, ChildSpec } from "../../../src/drivers/child.ts";
import { Gate } from "../../../src/pi/child/gate.ts";
import { ownTools } from "../../../src/pi/child/tools.ts";
import type { Host } from "../../../src/pi/host.ts";
import { pathGuard } from "../../../src/pi/path-guard.ts";
import { Shell } from "../../../src/pi/shell.ts";
import { openTranscript } from "../../../src/pi/transcript.ts";
import { capabilityOf } from "../../../src/rules/rights/capability.ts";
import { brokeOff, Conversation, callsIn, failure, outcomeOf, type ToolOutcome, textIn } from "./conversation.ts";

/**
 * The fake driver: a plain loop in the place of a Pi session. It has no extensions, skills, retries or compaction, and
 * its system prompt is only the agent's. Its gate, shell and its tools `read`, `ls`, `write`, `edit`, `bash` and
 * `belay_ask` are the real ones.
 */
export class FakeChild implements Child {
  readonly #spec: ChildSpec;
  readonly #conversation: Conversation;
  readonly #shell: Shell;
  readonly #tools: ReturnType<typeof ownTools>;
  readonly #gate: Gate;
  readonly #hooks: ReturnType<Gate["around"]>;
  #listener: ChildListener;
  #told: string[] = [];
  #isHalting = false;
  #aborting = new AbortController();

  constructor(host: Host, spec: ChildSpec) {
    const { sdk, session } = host;
    const { id, plan, cwd } = spec;
    const listener = () => this.#listener;
    const isolation = () => this.#listener?.isolation ?? spec.isolation;
    const [provider, modelId] = plan.model.split(/\/(.*)/);
    const transcript = openTranscript(sdk, spec.transcriptFile, cwd, spec.journal);
    this.#spec = spec;
    this.#conversation = new Conversation(transcript, session.modelRuntime.getModel(provider, modelId), plan);
    this.#shell = new Shell(host, id, spec.isolation && isolation);
    const own = ownTools(host, cwd, plan.tools, this.#shell, listener);
    this.#tools = [...own, sdk.createReadToolDefinition(cwd), sdk.createLsToolDefinition(cwd)];
    const fileWriters = own.map(({ name }) => name).filter((name) => capabilityOf(name) === "write");
    this.#gate = new Gate(
      plan.tools,
      fileWriters,
      {
        listener,
        isHalting: () => this.#isHalting,
        origin: { agentDir: sdk.getAgentDir(), run: id, project: plan.project, cwd, workspace: spec.isolation?.root },
        guard: spec.isolation && pathGuard(host, isolation, cwd),
      },
      plan.scopes,
    );
    this.#hooks = this.#gate.around(host, []);
  }

  async run(text: string, listener: ChildListener, requests: RequestGate) {
    this.#listener = listener;
    this.#isHalting = false;
    this.#aborting = new AbortController();
    this.#told.unshift(text);
    for (;;) {
      const reply = await this.#nextReply(requests);
      const calls = callsIn(reply);
      for (const call of calls) this.#conversation.addResult(call, await this.#call(call));
      if (!brokeOff(reply)) listener.turnEnded(calls.length > 0);
      if (this.#isHalting) this.#abort();
      if (this.#isHalting || brokeOff(reply) || !(calls.length || this.#told.length))
        return { text: textIn(reply.content), stopReason: reply.stopReason, error: reply.errorMessage };
    }
  }

  async #nextReply(requests: RequestGate) {
    const listener = this.#listener;
    const told = this.#told.splice(0);
    for (const text of told) this.#conversation.addUserMessage(text);
    if (told.length) listener.heard();
    await listener.beforeRequest(this.#conversation.transcript.getLeafId());
    if (this.#isHalting || !(await requests.mayAsk(this.#aborting.signal))) this.#abort();
    else listener.modelBusy();
    const reply = await this.#conversation.ask(this.#spec.plan.prompt, this.#aborting.signal, () =>
      listener.modelBusy(),
    );
    if (reply.stopReason === "error")
      requests.failed({ ...this.#conversation.response, message: reply.errorMessage, retriesForMs: 0 });
    else if (!brokeOff(reply)) requests.answered();
    listener.modelIdle();
    listener.said(textIn(reply.content));
    if (reply.usage.totalTokens) listener.spent(reply.usage.totalTokens, reply.usage.cost.total);
    return reply;
  }

  async #call({ id: toolCallId, name: toolName, arguments: args }: ToolCall): Promise<ToolOutcome> {
    const input = structuredClone(args);
    await this.#emit("tool_execution_start", { toolCallId, toolName, args });
    const refusal = await this.#emit("tool_call", { toolCallId, toolName, input });
    const outcome = refusal
      ? failure(refusal.reason)
      : await outcomeOf(() => this.#execute(toolCallId, toolName, input));
    await this.#emit("tool_execution_end", { toolCallId, ...outcome });
    return outcome;
  }

  #execute(id: string, name: string, input: object) {
    const tool = this.#tools.find((tool) => tool.name === name);
    if (!tool) throw new Error(`The fake driver cannot run "${name}". Use the real Pi for this test.`);
    const { transcript, model } = this.#conversation;
    const printed = ({ content }) => this.#listener.printed?.(textIn(content));
    const ctx = { cwd: this.#spec.cwd, sessionManager: transcript, model };
    return tool.execute(id, input, this.#aborting.signal, printed, ctx);
  }

  /** Resolves with the first answer that blocks. */
  async #emit(type: string, event: object) {
    for (const handler of this.#hooks.flatMap(({ handlers }) => handlers.get(type) ?? [])) {
      const answer = await handler({ type, ...event });
      if (answer?.block) return answer;
    }
  }

  #abort() {
    this.#told = [];
    this.#aborting.abort();
  }

  tell(text: string) {
    this.#told.push(text);
  }

  halt() {
    this.#isHalting = true;
    if (!this.#gate.isBusy) this.#abort();
  }

  cut() {
    const calls = this.#gate.cuttable();
    this.#abort();
    return calls;
  }

  endProcesses() {
    return this.#shell.endAll();
  }

  close() {
    this.#isHalting = true;
    this.#abort();
    return this.endProcesses();
  }
}
