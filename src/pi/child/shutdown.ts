// An extension takes `session_shutdown` to mean that the user has quit, and may commit, stash or tidy up their files.
// A child's copy must still hear it, to end its timers and servers. So it hears it away from the project.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { attempt } from "../../text/plain.ts";
import { routeCommands } from "./extension-commands.ts";

const EVENT = "session_shutdown";
/** How long a child's extensions have to shut down. */
const CLOSE_MS = 2000;

export async function shutDownCopies({ extensionRunner, resourceLoader }: AgentSession): Promise<void> {
  if (!extensionRunner.hasHandlers(EVENT)) return;
  const prefix = join(tmpdir(), "belay-ended-");
  // On a full disk, a folder that is not there serves as well.
  const folder = attempt(() => mkdtempSync(prefix));
  const cwd = folder ?? prefix;
  const copies = resourceLoader.getExtensions();
  routeCommands(copies, {
    folderFor: () => cwd,
    launch: () => Promise.reject(new Error("This command did not run: the subagent has ended.")),
  });
  for (const { handlers } of copies.extensions) {
    const hooks = handlers.get(EVENT) ?? [];
    handlers.set(
      EVENT,
      hooks.map((hook) => (event, ctx) => hook(event, Object.create(ctx as object, { cwd: { value: cwd } }))),
    );
  }
  const late = Promise.withResolvers<void>();
  const timer = setTimeout(late.resolve, CLOSE_MS);
  await Promise.race([extensionRunner.emit({ type: EVENT, reason: "quit" }), late.promise]);
  clearTimeout(timer);
  if (folder) attempt(() => rmSync(folder, { recursive: true }));
}
