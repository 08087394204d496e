import { isAbsolute } from "node:path";
import type { Extension, LoadExtensionsResult } from "@earendil-works/pi-coding-agent";
import { canWrite } from "../../rules/rights/capability.ts";
import type { ExtensionPlan } from "../../rules/rights/extensions.ts";
import type { Plan } from "../../store/record.ts";
import type { Host } from "../host.ts";

type Handlers = Extension["handlers"];

/** Through these an extension allows, blocks or redacts a tool call. */
const PERMISSION_HOOKS = ["tool_call", "tool_result"];

export function extensionWithHandlers({ sdk }: Host, path: string, handlers: Handlers): Extension {
  const sourceInfo = sdk.createSyntheticSourceInfo(path, { source: "pi-belay" });
  const none = {
    tools: new Map(),
    messageRenderers: new Map(),
    commands: new Map(),
    flags: new Map(),
    shortcuts: new Map(),
  };
  return { path, resolvedPath: path, sourceInfo, handlers, ...none };
}

/** The parent's own permission hooks, to be called with the child's context. Nothing is loaded. */
function borrowHooks(host: Host, { path, handlers }: Extension): Extension {
  return extensionWithHandlers(
    host,
    path,
    new Map([...handlers].filter(([event]) => PERMISSION_HOOKS.includes(event))),
  );
}

async function loadCopies(host: Host, paths: string[], tools: readonly string[]): Promise<LoadExtensionsResult> {
  const { sdk, session } = host;
  // These two of Pi's tools reach other tools, so each child needs its own, which sees only the child's.
  const factories = [
    ...(tools.includes("codemode") ? [sdk.createCodemodeExtension()] : []),
    ...(tools.includes("tool_search") ? [sdk.createToolSearchExtension()] : []),
  ];
  if (!paths.length && !factories.length) return { extensions: [], errors: [], runtime: sdk.createExtensionRuntime() };
  const loader = new sdk.DefaultResourceLoader({
    // Pi keeps the evaluated modules only while every loader has the same folder.
    cwd: session.sessionManager.getCwd(),
    agentDir: sdk.getAgentDir(),
    settingsManager: sdk.SettingsManager.inMemory({}, { projectTrusted: false }),
    additionalExtensionPaths: paths,
    extensionFactories: factories,
    noExtensions: true,
    noSkills: true,
    noPromptTemplates: true,
    noThemes: true,
    noContextFiles: true,
  });
  await loader.reload();
  return loader.getExtensions();
}

/**
 * A writer gets its own copy of each of the parent's extension files, and a reader of those that are allowed. Of every
 * other extension it gets the permission hooks, so that no child can do what the parent would be stopped from doing.
 */
export async function childExtensions(
  host: Host,
  { mode, tools }: Plan,
  plan: ExtensionPlan,
): Promise<LoadExtensionsResult> {
  const { session } = host;
  const isBelay = (extension: Extension): boolean => extension.tools.has("belay_delegate");
  const applies = (extension: Extension): boolean =>
    !isBelay(extension) && !extension.path.startsWith("builtin:") && !plan.drop.includes(extension.resolvedPath);
  const parents = session.resourceLoader.getExtensions().extensions.filter(applies);
  const loads = (path: string): boolean =>
    plan.load.includes(path) || (canWrite({ mode, tools }) && !plan.withhold.includes(path));
  const files = parents.filter(
    ({ path, resolvedPath }) => !path.startsWith("<") && isAbsolute(resolvedPath) && loads(resolvedPath),
  );
  const paths = [...files.map(({ resolvedPath }) => resolvedPath), ...plan.sources];
  const loaded = await loadCopies(host, paths, tools);
  const failure = loaded.errors[0]?.error ?? loaded.warnings?.find(({ path }) => plan.sources.includes(path))?.warning;

  const copyOf = (extension: Extension): Extension => {
    const copy = loaded.extensions.find(({ resolvedPath }) => resolvedPath === extension.resolvedPath);
    if (copy) return copy;
    const cause = loaded.errors.find(({ path }) => path === extension.resolvedPath)?.error ?? "it was not found";
    throw new Error(
      `The extension ${extension.path} could not be loaded for the child, which does not run without it: ${cause}`,
    );
  };
  const extensions = parents.map((extension) =>
    files.includes(extension) ? copyOf(extension) : borrowHooks(host, extension),
  );

  if (failure && plan.sources.length)
    throw new Error(`An allowed extension (${plan.sources.join(", ")}) could not be loaded: ${failure}`);
  const others = loaded.extensions.filter((extension) => !extensions.includes(extension) && !isBelay(extension));

  const { runtime } = loaded;
  for (const [name, value] of session.extensionRunner.getFlagValues()) runtime.flagValues.set(name, value);
  // The providers are the parent's, and are shared with it. A copy's would replace them, and die with the child.
  runtime.pendingProviderRegistrations = [];
  runtime.pendingNativeProviderRegistrations = [];
  runtime.pendingVirtualModelRegistrations = [];
  return {
    extensions: [...extensions, ...others],
    errors: [],
    runtime,
  };
}

/** The same for registrations that a copy makes later. Pi sets these functions when it builds the session. */
export function keepParentsProviders({ runtime }: LoadExtensionsResult): void {
  const ignore = (): void => {};
  runtime.registerProvider = runtime.registerNativeProvider = runtime.unregisterProvider = ignore;
  runtime.registerVirtualModel = runtime.unregisterVirtualModel = ignore;
}
