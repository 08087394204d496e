// The five ways to do a verb to a run, behind one interface.
import { expect } from "vitest";
import { say } from "../../../src/testing/index.ts";
import { manage, type World } from "./world.ts";

type Pi = ReturnType<World["startTui"]>;

export interface Surface {
  /** Resolves once the surface has shown text that matches `shows`. */
  act(action: string, id: string, shows: RegExp, message?: string): Promise<void>;
  /** Cancels the verb that is at work, as a user of this surface would. */
  cancel?(): unknown;
}

const KEYS = { status: "\r", diff: "d", wait: "w", steer: "s", pause: "p", resume: "r", ask: "i", stop: "ty" };
const CHANGE_KEYS = { apply: "a", undo: "u", discard: "xy" };

export const SURFACES: Record<string, (world: World, pi: Pi) => Surface> = {
  tool: (world, pi) => ({
    async act(action, id, shows, message) {
      const before = pi.results.length;
      await pi.prompt(world.script(manage(action, id, { message }), say("Done.")).task);
      expect(pi.results[before].text).toMatch(shows);
    },
    cancel: () => pi.request({ type: "abort" }),
  }),

  api(_world, pi) {
    let cancelling: AbortController;
    return {
      async act(action, id, shows, message) {
        cancelling = new AbortController();
        expect((await pi.api().manage({ action, id, message }, { signal: cancelling.signal })).text).toMatch(shows);
      },
      cancel: () => cancelling.abort(),
    };
  },

  cli: (world) => ({
    async act(action, id, shows, message) {
      const { stdout, stderr } = await world.belay(action, id, ...(message ? [message] : []));
      expect(stdout + stderr).toMatch(shows);
    },
  }),

  slash: (_world, pi) => ({
    async act(action, id, shows, message = "") {
      const from = pi.events.length;
      const said = () => pi.events.slice(from).flatMap(({ method, message }) => (method === "notify" ? message : []));
      pi.send({ type: "prompt", message: `/belay ${action} ${id} ${message}` });
      if (action === "discard") {
        const question = await pi.event(({ method }) => method === "confirm");
        pi.send({ type: "extension_ui_response", id: question.id, confirmed: true });
      }
      await expect.poll(() => said().join("\n")).toMatch(shows);
    },
    cancel: () => pi.request({ type: "prompt", message: "/belay cancel" }),
  }),

  "live view": (_world, pi) => ({
    async act(action, id, shows, message) {
      pi.send({ type: "prompt", message: "/belay" });
      await expect.poll(() => pi.view()).toBeDefined();
      const view = pi.view();
      const screen = () => view.render(200).join("\n");
      view.handleInput("\x1b[H");
      if (!screen().includes(`${id} ·`)) view.handleInput("j");
      for (const key of { ...KEYS, ...CHANGE_KEYS }[action] + (message ? `${message}\r` : "")) view.handleInput(key);
      await expect.poll(screen).toMatch(shows);
      view.handleInput("q");
      await expect.poll(() => pi.view()).toBeUndefined();
    },
    cancel: () => pi.view().handleInput("\x03"),
  }),
};
