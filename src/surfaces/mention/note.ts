// How a mention and its result look in the conversation. This is loaded at Pi's start-up.

import type { MessageRenderer } from "@earendil-works/pi-coding-agent";
import type { Sdk } from "../../pi/host.ts";
import { inert } from "../../text/plain.ts";
import type { ReportDetails } from "../extension/delivery.ts";

export const NOTE_TYPE = "belay-mention";

/** What the user sees of the note that tells the parent of a mention. */
export interface NoteDetails {
  typed: string;
  outcome: string;
}

export function noteView({ tui }: Sdk): MessageRenderer<NoteDetails> {
  return ({ details }, { outputPad }, theme) => {
    if (!details) return undefined;
    const box = new tui.Box(outputPad, 1, (text) => theme.bg("userMessageBg", text));
    box.addChild(new tui.Text(theme.fg("userMessageText", inert(details.typed)), 0, 0));
    box.addChild(new tui.Text(theme.fg("dim", inert(details.outcome)), 0, 0));
    return box;
  };
}

/** Such a report is shown in full. */
export const isForUser = ({ details }: { details?: unknown }): boolean =>
  Boolean((details as ReportDetails | undefined)?.isForUser);
