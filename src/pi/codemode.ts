import { readFileSync } from "node:fs";
import modules from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Refusal } from "../contract/refusal.ts";
import type { ScriptEngine } from "../drivers/script-engine.ts";
import { messageOf } from "../text/plain.ts";
import type { Sdk } from "./host.ts";

const PACKAGE = "@earendil-works/pi-codemode";

/** Pi depends on this package but does not offer it to extensions, so it is looked up from Pi's own folder. */
export async function loadScriptEngine(sdk: Sdk, memoryLimitBytes: number): Promise<ScriptEngine> {
  try {
    const manifest = modules.findPackageJSON(PACKAGE, join(sdk.getPackageDir(), "package.json")) ?? "";
    const { main } = JSON.parse(readFileSync(manifest, "utf8"));
    const { CodemodeSandbox } = await import(new URL(main, pathToFileURL(manifest)).href);
    return new CodemodeSandbox({ memoryLimitBytes });
  } catch (error) {
    throw new Refusal(
      `"script" needs ${PACKAGE}, which this Pi does not have as a package (${messageOf(error)}). ` +
        "Use belay_delegate, or install Pi from npm.",
    );
  }
}
