// Joins mentions to Pi's editor. This is loaded at Pi's start-up, and loads the rest only for text that starts with `@`.

import type { AutocompleteProviderFactory, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { DEPTH_MARKER } from "../../drivers/child.ts";
import type { Sdk } from "../../pi/host.ts";
import type { BelaySession } from "../extension/session.ts";
import { NOTE_TYPE, noteView } from "./note.ts";
import { nameBegunIn, readMention } from "./syntax.ts";

/** Pi's editor selects the first value that starts with what was typed. Behind this, none of Belay's passes over a file. */
const OURS = "belay:";

function withMentions(load: () => Promise<BelaySession>): AutocompleteProviderFactory {
  return (inner) => ({
    triggerCharacters: inner.triggerCharacters,
    shouldTriggerFileCompletion: (...at) => inner.shouldTriggerFileCompletion?.(...at) ?? true,
    applyCompletion(lines, line, column, item, prefix) {
      const chosen = item.value.startsWith(`${OURS}@`) ? { ...item, value: item.value.slice(OURS.length) } : item;
      return inner.applyCompletion(lines, line, column, chosen, prefix);
    },
    async getSuggestions(lines, line, column, options) {
      const theirs = await inner.getSuggestions(lines, line, column, options);
      const typed = nameBegunIn([...lines.slice(0, line), lines[line]?.slice(0, column)].join("\n"));
      if (!typed || (theirs && theirs.prefix !== typed.prefix)) return theirs;
      const items = theirs?.items ?? [];
      const taken = items.map(({ value }) => value);
      // A fault here shows when the mention is sent.
      const ours = await load()
        .then((session) => session.completeMention(typed.begun, taken))
        .catch(() => []);
      if (!ours.length) return theirs;
      const ties = items.filter(({ label }) => label.toLowerCase().replace(/^@/, "").startsWith(typed.begun));
      const marked = ours.map((item) => ({ ...item, value: OURS + item.value }));
      return { prefix: typed.prefix, items: [...ties, ...marked, ...items.filter((item) => !ties.includes(item))] };
    },
  });
}

/** Without a UI there is no editor, and the prompts of a Pi that a child has started are that child's. */
const hasUser = (ctx: ExtensionContext): boolean => ctx.hasUI && !process.env[DEPTH_MARKER];

export function registerMentions(
  pi: ExtensionAPI,
  sdk: Sdk,
  load: (ctx: ExtensionContext) => Promise<BelaySession>,
): void {
  pi.registerMessageRenderer(NOTE_TYPE, noteView(sdk));
  pi.on("session_start", (_event, ctx) => {
    if (ctx.mode === "tui" && hasUser(ctx)) ctx.ui.addAutocompleteProvider(withMentions(() => load(ctx)));
  });
  pi.on("input", async (event, ctx) => {
    const mention = event.source !== "extension" && hasUser(ctx) && readMention(event.text, ctx.cwd);
    const isSent = mention && (await (await load(ctx)).sendMention(event, mention, ctx));
    return { action: isSent ? "handled" : "continue" };
  });
}
