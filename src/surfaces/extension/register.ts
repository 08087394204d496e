// All that runs at Pi's start-up. The rest loads on first use.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { API_CHANNEL, API_VERSION, type Envelope } from "../../api/protocol.ts";
import { CLI_COMMAND, CLI_FOLDER } from "../../contract/cli.ts";
import { readManageCall } from "../../contract/manage.ts";
import { readDelegateCall } from "../../contract/task.ts";
import { readWorkflowRequest } from "../../contract/workflow.ts";
import { registerGuards } from "../../guards/register.ts";
import { findHost, type Sdk } from "../../pi/host.ts";
import { hasWaiting, needsAttention } from "../../store/layout.ts";
import { inert, messageOf } from "../../text/plain.ts";
import { isForUser } from "../mention/note.ts";
import { registerMentions } from "../mention/register.ts";
import type { Call, ToolResult } from "../tool/calls.ts";
import { delegateTool, hasWorkers } from "../tool/remote-field.ts";
import { type DELEGATE, MANAGE, WORKFLOW } from "../tool/tools.ts";
import { callView, messageView, resultView } from "../tui/call-view.ts";
import { addAgentList } from "./agent-list.ts";
import type { Reporting } from "./delivery.ts";
import { whenIdle } from "./idle.ts";
import type * as Runtime from "./runtime.ts";
import { watchSchedules } from "./schedule-watch.ts";
import type { BelaySession } from "./session.ts";

const PROBE = "belay:loaded";

/** The CLI names its own copy of Belay, and the user's Pi may have another installed. The first one wins. */
function isLoadedAlready(pi: ExtensionAPI): boolean {
  const probe = { loaded: false };
  pi.events.emit(PROBE, probe);
  if (!probe.loaded) pi.events.on(PROBE, (asked) => Object.assign(asked as object, { loaded: true }));
  return probe.loaded;
}

/** The caller brings the context, since its `session_start` handler may run, and wait, before Belay's. */
function listenForApi(pi: ExtensionAPI, load: (ctx: ExtensionContext) => Promise<BelaySession>): void {
  pi.events.on(API_CHANNEL, (data) => {
    // A copy of Belay that was loaded for a child is left out of its session, but still hears its events.
    if (!pi.getCommands().some(({ name }) => /^belay(:|$)/.test(name))) return;
    const envelope = data as Envelope;
    envelope.served = API_VERSION;
    if (envelope.version === API_VERSION)
      envelope.reply = load(envelope.ctx as ExtensionContext).then((session) => session.api(envelope));
  });
}

export async function register(pi: ExtensionAPI, sdk: Sdk, packageRoot: string): Promise<void> {
  if (!isLoadedAlready(pi)) registerAll(pi, sdk, packageRoot, await hasWorkers(sdk.getAgentDir()));
}

export function registerAll(pi: ExtensionAPI, sdk: Sdk, packageRoot: string, withRemote: boolean): void {
  registerGuards(pi, sdk);
  const cliFolder = process.env[CLI_FOLDER];
  delete process.env[CLI_FOLDER];

  let loading: Promise<BelaySession> | undefined;
  const load = (ctx: ExtensionContext): Promise<BelaySession> => {
    loading ??= import("./runtime.ts").then(
      ({ BelaySession }) => new BelaySession(pi, sdk, ctx, cliFolder, packageRoot),
    );
    return loading;
  };

  /** Arguments are read before Pi validates them, and a refusal passes through as a call that Pi accepts. */
  const addTool = <Args extends object>(
    declaration: typeof DELEGATE | typeof MANAGE | typeof WORKFLOW,
    read: (args: unknown) => Args,
    accepted: Args,
    pick: (runtime: typeof Runtime) => (call: Call & Reporting, args: Args) => Promise<ToolResult>,
  ): void => {
    pi.registerTool({
      ...declaration,
      parameters: JSON.parse(JSON.stringify(declaration.parameters)),
      exposure: "model-only",
      renderCall: (args, theme) => callView(sdk, theme, declaration.label, args),
      renderResult: (result, { expanded }, theme) => resultView(sdk, theme, result, expanded),
      prepareArguments(args) {
        try {
          return read(args);
        } catch (error) {
          return { ...accepted, refusal: messageOf(error) };
        }
      },
      async execute(_id, args, signal, onUpdate, ctx) {
        try {
          const { refusal, notice, ...rest } = args as { refusal?: string; notice?: string };
          if (refusal) throw new Error(refusal);
          const session = await load(ctx);
          // Read again, since another extension's hook may have changed them.
          const result = await pick(await import("./runtime.ts"))(session.toolCall(signal, onUpdate), read(rest));
          return notice ? { ...result, content: [...result.content, { type: "text", text: `\n${notice}` }] } : result;
        } catch (error) {
          return { content: [{ type: "text", text: inert(messageOf(error)) }], details: { runs: [] }, isError: true };
        }
      },
    });
  };
  addTool(delegateTool(withRemote), readDelegateCall, { tasks: [], background: false }, ({ delegate }) => delegate);
  addTool(MANAGE, readManageCall, { action: "list" }, ({ manage }) => manage);
  addTool(WORKFLOW, readWorkflowRequest, {}, ({ callWorkflow }) => callWorkflow);
  pi.registerMessageRenderer("belay-result", (message, { expanded, outputPad }, theme) =>
    messageView(sdk, theme, message, expanded || isForUser(message), outputPad),
  );
  let started: ExtensionContext | undefined;
  pi.registerCommand("belay", {
    description: "Watch, start and manage children and workflows",
    // A fault here shows when the command is run.
    getArgumentCompletions: (typed) =>
      started
        ? load(started)
            .then((session) => session.complete(typed))
            .catch(() => null)
        : null,
    handler: async (text, ctx) => (await load(ctx)).slashCommand(text, ctx),
  });

  listenForApi(pi, load);
  if (!cliFolder) registerMentions(pi, sdk, load);
  let hasPrompted = false;
  const prepare = async (): Promise<void> => {
    if (!loading) await (await import("./runtime.ts")).prepare(findHost(pi, sdk));
  };
  pi.on("before_agent_start", async ({ systemPromptOptions }) => {
    await addAgentList(pi, sdk, packageRoot, systemPromptOptions);
    // While the model thinks, so that a first call finds the code loaded and Pi checked. A fault shows at that call.
    if (!hasPrompted) whenIdle(() => prepare().catch(() => {}));
    hasPrompted = true;
  });
  const parentsCalls = new Map<string, (() => void) | undefined>();
  // Not `tool_call`: this event also comes for a call that a hook blocks, and its handler cannot block one.
  pi.on("tool_execution_start", (event, ctx) =>
    // One of Belay's own calls needs the runtime anyway, which has this code too.
    (event.toolName.startsWith("belay_") ? import("./runtime.ts") : import("./audit.ts"))
      .then(
        (audit) => void parentsCalls.set(event.toolCallId, audit.recordParentCall(sdk.getAgentDir(), ctx.cwd, event)),
      )
      .catch(() => {}),
  );
  pi.on("tool_execution_end", ({ toolCallId }) => {
    parentsCalls.get(toolCallId)?.();
    parentsCalls.delete(toolCallId);
  });
  pi.on("session_start", async (_event, ctx) => {
    started = ctx;
    if (!cliFolder && needsAttention(sdk.getAgentDir(), ctx.sessionManager.getSessionId()))
      await (await load(ctx)).catchUp();
    if (!cliFolder && ctx.hasUI && hasWaiting(sdk.getAgentDir())) {
      const { isAnyMarked } = await import("../tui/waiting.ts");
      if (isAnyMarked(sdk.getAgentDir(), ctx.cwd)) (await load(ctx)).greet();
    }
  });
  if (!cliFolder) watchSchedules(pi, sdk.getAgentDir, async (id, ctx) => (await load(ctx)).fireSchedule(id));
  pi.on("session_shutdown", async ({ reason }) => {
    const session = await loading?.catch(() => undefined);
    await session?.end(reason);
  });
  if (cliFolder) {
    pi.registerCommand(CLI_COMMAND, {
      handler: async (_args, ctx) => (await import("./runtime.ts")).serveCli(cliFolder, () => load(ctx)),
    });
  }
}
