import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Pi's RPC mode has no /reload of its own. */
export default function reloadCommand(pi: ExtensionAPI): void {
  pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
}
