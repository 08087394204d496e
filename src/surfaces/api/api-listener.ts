import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { API_CHANNEL, API_VERSION, type Envelope } from "../../api/protocol.ts";
import type { BelaySession } from "../extension/session.ts";

/** The caller brings the context, since its `session_start` handler may run, and wait, before Belay's. */
export function listenForApi(pi: ExtensionAPI, load: (ctx: ExtensionContext) => Promise<BelaySession>): void {
  pi.events.on(API_CHANNEL, (data) => {
    // A copy of Belay that was loaded for a child is left out of its session, but still hears its events.
    if (!pi.getCommands().some(({ name }) => /^belay(:|$)/.test(name))) return;
    const envelope = data as Envelope;
    envelope.served = API_VERSION;
    if (envelope.version === API_VERSION)
      envelope.reply = load(envelope.ctx as ExtensionContext).then((session) => session.api(envelope));
  });
}
