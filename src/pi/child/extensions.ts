import { isAbsolute } from "node:path";
import type { Extension, LoadExtensionsResult } from "@earendil-works/pi-coding-agent";
import type { ChildSpec } from "../../drivers/child.ts";
import { canWrite, capabilityOf } from "../../rules/rights/capability.ts";
import { launchesAgents } from "../../rules/rights/extensions.ts";
import type { Host } from "../host.ts";
import { GUARDING_HOOKS } from "../inventory.ts";
import { loadCopies } from "./copies.ts";

type Handlers = Extension["handlers"];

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

/** The parent's own guarding hooks, to be called with the child's context. Nothing is loaded. */
function borrowHooks(host: Host, { path, handlers }: Extension): Extension {
  return extensionWithHandlers(host, path, new Map([...handlers].filter(([event]) => GUARDING_HOOKS.includes(event))));
}

const isBelay = ({ tools }: Extension): boolean => tools.has("belay_delegate");

/** Its hooks give the main session its orders and guard nothing. It turns them off in its own children too. */
const isTrellis = ({ tools }: Extension): boolean => tools.has("trellis_subagent");

function needsCopy({ resolvedPath, tools }: Extension, { plan, extensions }: ChildSpec): boolean {
  if (extensions.load.includes(resolvedPath)) return true;
  if (extensions.withhold.includes(resolvedPath)) return false;
  const held = plan.tools.filter((name) => tools.has(name));
  // The parent's copy of a web tool would store its results in the parent's session, and wake the parent for them.
  if (!canWrite(plan)) return held.some((name) => capabilityOf(name) === "web");
  return held.length > 0 || !launchesAgents([...tools.keys()]);
}

/**
 * A child gets its own copy of the extension files that it needs; docs/extensions.md has the rules. Of every other
 * extension it gets the guarding hooks, so that no child can do or send what the parent would be stopped from.
 */
export async function childExtensions(host: Host, spec: ChildSpec): Promise<LoadExtensionsResult> {
  const { sdk, session } = host;
  const plan = spec.extensions;
  const applies = (extension: Extension): boolean =>
    !isBelay(extension) &&
    !extension.path.startsWith("builtin:") &&
    !plan.drop.includes(extension.resolvedPath) &&
    (!isTrellis(extension) || needsCopy(extension, spec));
  const parents = session.resourceLoader.getExtensions().extensions.filter(applies);
  const files = parents.filter(
    (extension) => !extension.path.startsWith("<") && isAbsolute(extension.resolvedPath) && needsCopy(extension, spec),
  );
  const loaded = await loadCopies(sdk, {
    files: files.map(({ resolvedPath }) => resolvedPath),
    sources: plan.sources,
    // These two of Pi's tools reach other tools, so each child needs its own, which sees only the child's.
    factories: [
      ...(spec.plan.tools.includes("codemode") ? [sdk.createCodemodeExtension()] : []),
      ...(spec.plan.tools.includes("tool_search") ? [sdk.createToolSearchExtension()] : []),
    ],
    // A workspace may not be there yet. `routeCommands` leads from the parent's folder into it.
    cwd: spec.isolation ? session.sessionManager.getCwd() : spec.cwd,
  });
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
