import { expect } from "vitest";
import type { World } from "./world.ts";

/** What a terminal sends for the keys that have no character of their own. */
const KEYS = { Enter: "\r", Down: "\x1b[B", End: "\x1b[F" };

/** Opens the live view in a Pi from `world.startTui()`. It is used as a `Terminal` is. */
export async function openLiveView(pi: ReturnType<World["startTui"]>, columns = 120) {
  pi.send({ type: "prompt", message: "/belay" });
  await expect.poll(() => Boolean(pi.view())).toBe(true);
  const screen = () => pi.view().render(columns).join("\n");
  return {
    /** Waits until the view holds this, and returns all of it. */
    async shows(wanted: string | RegExp) {
      await expect.poll(screen).toMatch(wanted);
      return screen();
    },
    keys: (...keys: string[]) =>
      pi.child.run(() => keys.forEach((key) => void pi.view().handleInput(KEYS[key] ?? key))),
  };
}
