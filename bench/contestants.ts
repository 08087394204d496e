import { fileURLToPath } from "node:url";
import { call, type Reply } from "../src/testing/index.ts";

export interface Contestant {
  name: string;
  /** What `pi -e` loads. */
  extension?: string;
  /** JSON files for Pi's own folder, by name. */
  settings?: Record<string, object>;
  /** The parent's reply that starts a reader for each task, all at once, and waits for them. */
  startReaders?(tasks: string[]): Reply;
}

const BARE: Contestant = { name: "bare Pi" };

const FLOOR = {
  name: "floor",
  extension: fileURLToPath(import.meta.resolve("./floor.ts")),
  startReaders: (tasks) => call("floor", { tasks }),
} satisfies Contestant;

export const BELAY = {
  name: "Belay",
  extension: fileURLToPath(new URL("..", import.meta.url)),
  settings: { "belay.json": { concurrency: 32 } },
  startReaders: (tasks) => call("belay_delegate", { tasks: tasks.map((task) => ({ task, agent: "scout" })) }),
} satisfies Contestant;

export const EVERYONE = [BARE, FLOOR, BELAY];
export const DELEGATORS = [FLOOR, BELAY];
