import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, quoted } from "../text/plain.ts";
import { httpError, type ModelRequest, type Reply, type Step } from "./replies.ts";
import { CHAT, readRequest, type Wire, writeReply } from "./wire.ts";

interface Script {
  matches(text: string): boolean;
  steps: readonly Step[];
  requests: ModelRequest[];
}

/** A model that follows scripts, served on loopback for a real Pi. */
export class ScriptedModel {
  /** Every request so far, in order. */
  readonly requests: ModelRequest[] = [];
  readonly #scripts: Script[] = [];
  readonly #server: Server = createServer((request, response) => this.#serve(request, response));

  readonly #wires: readonly Wire[];

  private constructor(wires: readonly Wire[]) {
    this.#wires = wires;
  }

  /** `wires` are more formats for it to speak. Belay's own tests use them, and they are no part of the public interface. */
  static async start(wires: readonly Wire[] = []): Promise<ScriptedModel> {
    const model = new ScriptedModel(wires);
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  /** A provider's entry for `models.json` or `pi.registerProvider()`. A token costs a millionth of a dollar. */
  provider(modelIds: readonly string[] = ["scripted"]): Record<string, unknown> {
    const cost = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
    const models = modelIds.map((id) => ({
      id,
      name: id,
      reasoning: true,
      input: ["text"],
      cost,
      contextWindow: 2_000_000,
      maxTokens: 32_000,
    }));
    return { baseUrl: this.url, api: "openai-completions", apiKey: "scripted-key", models };
  }

  /**
   * Makes `agentDir` a Pi folder whose default model is this one, replacing its `models.json` and `settings.json`.
   * Returns the environment variables that point Pi at it.
   */
  install(agentDir: string, settings: object = {}): Record<string, string> {
    const write = (name: string, value: object): void => writeFileSync(join(agentDir, name), JSON.stringify(value));
    mkdirSync(agentDir, { recursive: true });
    write("models.json", { providers: { scripted: this.provider() } });
    write("settings.json", { defaultProvider: "scripted", defaultModel: "scripted", ...settings });
    return { PI_CODING_AGENT_DIR: agentDir, PI_OFFLINE: "1" };
  }

  /**
   * Scripts the replies that follow a user message which starts with `trigger`, or matches it. The latest such message
   * decides, and the replies since then say which step is next, so a script holds across retries, resumes and
   * processes. The last step repeats. Returns the list that this script's requests are added to.
   */
  on(trigger: string | RegExp, ...steps: Step[]): ModelRequest[] {
    const matches = (text: string): boolean =>
      typeof trigger === "string" ? text.startsWith(trigger) : trigger.test(text);
    const script = { matches, steps, requests: [] };
    this.#scripts.unshift(script);
    return script.requests;
  }

  async #reply(request: ModelRequest): Promise<Reply> {
    let replies = 0;
    for (const { role, text } of request.messages.toReversed()) {
      if (role === "assistant") replies++;
      const script = role === "user" ? this.#scripts.find(({ matches }) => matches(text)) : undefined;
      const step = script?.steps[Math.min(replies, script.steps.length - 1)];
      if (!script || !step) continue;
      script.requests.push(request);
      return typeof step === "function" ? step(request) : step;
    }
    const lastPrompt = request.messages.findLast(({ role }) => role === "user")?.text;
    return httpError(400, `No script matches ${quoted(lastPrompt)}.`);
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const wire = this.#wires.find(({ serves }) => serves(incoming.url ?? "")) ?? CHAT;
    try {
      const request = await readRequest(wire, incoming);
      this.requests.push(request);
      const reply = await this.#reply(request);
      if (reply.delayMs) await sleep(reply.delayMs, undefined, { ref: false });
      writeReply(wire, response, reply);
    } catch (error) {
      writeReply(wire, response, httpError(400, `The script failed: ${messageOf(error)}`));
    }
  }

  async close(): Promise<void> {
    this.#server.close();
    this.#server.closeAllConnections();
    await once(this.#server, "close");
  }
}
