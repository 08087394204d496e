import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as sdk from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";
import type { register } from "./src/extension/register.ts";

/**
 * Pi resolves its own packages only for files that it transpiles, and transpiling is slow. So this one small file
 * takes the SDK from Pi and hands it to the built code. An install from git has no build, and runs the source.
 */
export default async function belay(pi: sdk.ExtensionAPI): Promise<void> {
  const built = fileURLToPath(new URL("./dist/extension.js", import.meta.url));
  const code: { register: typeof register } = await import(existsSync(built) ? built : "./src/extension/register.ts");
  const host = Object.create(sdk, { tui: { value: tui }, loadValidator: { value: () => import("typebox/value") } });
  code.register(pi, host, fileURLToPath(new URL(".", import.meta.url)));
}
