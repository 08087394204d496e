// The tests' other wire formats. Tests have no types, so they are loaded by a path that the type checker does not follow.
import type { ModelRequest, ScriptedModel } from "../src/testing/index.ts";
import type { Wire } from "../src/testing/wire.ts";

interface Wires {
  WIRES: Wire[];
  MODELS: Record<string, string>;
  modelsJson(model: ScriptedModel): string;
  sharedPrefix(earlier: ModelRequest, later: ModelRequest): number;
}

export const { WIRES, MODELS, modelsJson, sharedPrefix }: Wires = await import(
  import.meta.resolve("../test/support/wires/index.ts")
);
