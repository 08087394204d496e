import { isAbsolute } from "node:path";
import type { Host } from "./host.ts";

const PROVIDER_HOOKS = ["before_provider_request", "before_provider_headers"];

/** The parent's extension files that change its requests to a model. They act only in a session that loads them. */
export function providerHookFiles({ session }: Host): string[] {
  return session.resourceLoader
    .getExtensions()
    .extensions.filter(({ handlers }) => PROVIDER_HOOKS.some((event) => handlers.get(event)?.length))
    .map(({ resolvedPath }) => resolvedPath)
    .filter((path) => isAbsolute(path));
}
