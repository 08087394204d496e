import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as sdk from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";
import type { standDown } from "./src/surfaces/extension/old-pi.ts";
import type { register } from "./src/surfaces/extension/register.ts";

const OLDEST_PI = [1, 10] as const;

function isTooOld(version: string): boolean {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return (major - OLDEST_PI[0] || minor - OLDEST_PI[1]) < 0;
}

const inPackage = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const load = (built: string, source: string) => import(existsSync(inPackage(built)) ? inPackage(built) : source);

/**
 * Pi resolves its own packages only for files that it transpiles, and transpiling is slow. So this one small file
 * takes the SDK from Pi and hands it to the built code. An install from git has no build, and runs the source.
 */
export default async function belay(pi: sdk.ExtensionAPI): Promise<void> {
  if (isTooOld(sdk.VERSION)) {
    const old: { standDown: typeof standDown } = await load("./dist/old-pi.js", "./src/surfaces/extension/old-pi.ts");
    return old.standDown(pi, sdk.VERSION, OLDEST_PI.join("."));
  }
  const code: { register: typeof register } = await load("./dist/extension.js", "./src/surfaces/extension/register.ts");
  const host = Object.create(sdk, { tui: { value: tui }, loadValidator: { value: () => import("typebox/value") } });
  await code.register(pi, host, inPackage("."));
}
