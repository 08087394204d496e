// Messages for a run that is out. They go through git, since they may be long and may hold anything.
import { fields, text, texts } from "../../base/shape.ts";
import { type Kind, parseStored, storedText } from "../../base/stored.ts";
import type { RemoteStore } from "./remote-store.ts";
import { commitOf, contentsOf } from "./transfer.ts";

const MESSAGES: Kind<{ stretch: string; messages: readonly string[] }> = {
  name: "list of messages",
  format: 1,
  shape: fields({ stretch: text, messages: texts }),
};

const FILE = "messages.json";

/** `messages` are all of the stretch's so far, so sending them twice does no harm. */
export async function sendMessages(
  remoteStore: RemoteStore,
  stretch: string,
  messages: readonly string[],
): Promise<void> {
  const files = { [FILE]: Buffer.from(storedText(MESSAGES, { stretch, messages })) };
  await remoteStore.put("messages", await commitOf(remoteStore.repo, "Messages", { files }));
}

export async function fetchMessages(remoteStore: RemoteStore, stretch: string): Promise<string[]> {
  const commit = await remoteStore.fetch("messages");
  if (!commit) return [];
  const { files } = await contentsOf(remoteStore.repo, commit);
  const sent = parseStored(MESSAGES, `${FILE} of commit ${commit}`, String(files[FILE]));
  return sent.stretch === stretch ? [...sent.messages] : [];
}
