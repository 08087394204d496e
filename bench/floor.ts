// The least that an extension can do to run children: no limits, no rights, nothing on disk.
import * as sdk from "@earendil-works/pi-coding-agent";

async function runChild(task: string, ctx: sdk.ExtensionContext): Promise<string> {
  const extensions = { extensions: [], errors: [], runtime: sdk.createExtensionRuntime() };
  const { session } = await sdk.createAgentSession({
    cwd: ctx.cwd,
    model: ctx.model,
    // Private in Pi's types, but a runtime for each child would put the floor far too high.
    modelRuntime: (ctx.modelRegistry as unknown as { runtime: sdk.ModelRuntime }).runtime,
    tools: ["read", "grep", "find", "ls"],
    sessionManager: sdk.SessionManager.inMemory(ctx.cwd),
    settingsManager: sdk.SettingsManager.inMemory(),
    resourceLoader: {
      getExtensions: () => extensions,
      getSkills: () => ({ skills: [], diagnostics: [] }),
      getPrompts: () => ({ prompts: [], diagnostics: [] }),
      getThemes: () => ({ themes: [], diagnostics: [] }),
      getAgentsFiles: () => ({ agentsFiles: [] }),
      getSystemPrompt: () => undefined,
      getSystemPromptSource: () => undefined,
      getAppendSystemPrompt: () => [],
      getAppendSystemPromptSources: () => [],
      extendResources: () => {},
      reload: async () => {},
    },
  });
  try {
    await session.prompt(task);
    return session.getLastAssistantText() ?? "";
  } finally {
    session.dispose();
  }
}

export default function floor(pi: sdk.ExtensionAPI): void {
  pi.registerTool({
    name: "floor",
    label: "Floor",
    description: "Runs each task in a child.",
    parameters: { type: "object", properties: { tasks: { type: "array", items: { type: "string" } } } },
    async execute(_id, args, _signal, _onUpdate, ctx) {
      const answers = await Promise.all((args as { tasks: string[] }).tasks.map((task) => runChild(task, ctx)));
      return { content: [{ type: "text", text: answers.join("\n") }], details: {} };
    },
  });
}
