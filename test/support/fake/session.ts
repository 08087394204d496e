import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { SessionManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Model } from "./conversation.ts";
import { piSdk } from "./sdk.ts";

const BUILT_IN_TOOLS = ["read", "bash", "edit", "write"];

/** The flags of `pi` that the fake knows. Any other is an error. */
const FLAGS = {
  continue: { type: "boolean", short: "c" },
  "no-session": { type: "boolean" },
  approve: { type: "boolean" },
  "no-approve": { type: "boolean" },
  tools: { type: "string" },
} as const;

function modelsIn(agentDir: string): (Model & { apiKey: string })[] {
  const { providers } = JSON.parse(readFileSync(join(agentDir, "models.json"), "utf8"));
  return Object.entries(providers).flatMap(([provider, { models, baseUrl, apiKey }]) =>
    models.map(({ id }) => ({ provider, id, baseUrl, apiKey })),
  );
}

function transcriptFor(cwd: string, flags): SessionManager {
  if (flags["no-session"]) return piSdk.SessionManager.inMemory(cwd);
  return flags.continue ? piSdk.SessionManager.continueRecent(cwd) : piSdk.SessionManager.create(cwd);
}

/** What Belay reads from Pi's `AgentSession`, for a Pi with no other extension and no skill. */
export class FakeSession {
  readonly sessionManager: SessionManager;
  readonly settingsManager: SettingsManager;
  readonly sessionId: string;
  readonly model?: Model;
  readonly thinkingLevel = "medium";
  readonly modelRuntime: object;
  readonly extensionRunner: object;
  readonly resourceLoader = { getExtensions: () => ({ extensions: [] }), getSkills: () => ({ skills: [] }) };
  readonly tools = new Map();
  readonly agent = {};
  readonly #allowedTools?: string[];

  constructor(cwd: string, args: string[], context: () => { hasUI: boolean; ui: object }) {
    const { values: flags } = parseArgs({ args, options: FLAGS });
    const agentDir = piSdk.getAgentDir();
    const projectTrusted = flags.approve ?? (!flags["no-approve"] && !piSdk.hasTrustRequiringProjectResources(cwd));
    const models = modelsIn(agentDir);
    this.#allowedTools = flags.tools?.split(",");
    this.sessionManager = transcriptFor(cwd, flags);
    this.settingsManager = piSdk.SettingsManager.create(cwd, agentDir, { projectTrusted });
    this.sessionId = this.sessionManager.getSessionId();
    this.model = models[0];
    this.modelRuntime = {
      getModels: () => models,
      getModel: (provider, id) => models.find((model) => model.provider === provider && model.id === id),
      hasConfiguredAuth: (provider) => models.some((model) => model.provider === provider && model.apiKey),
    };
    this.extensionRunner = {
      getToolDefinition: (name) => this.tools.get(name),
      emitToolCall: async () => undefined,
      hasUI: () => context().hasUI,
      getUIContext: () => context().ui,
      createContext: context,
      createToolContext: context,
    };
  }

  getActiveToolNames() {
    return [...BUILT_IN_TOOLS, ...this.tools.keys()].filter((name) => this.#allowedTools?.includes(name) ?? true);
  }

  getCallableToolNames() {
    return [];
  }
}
