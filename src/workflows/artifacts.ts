import { hash } from "node:crypto";
import { word, wrong } from "../contract/values.ts";
import type { WorkflowStore } from "../store/workflows.ts";
import type { Dsl } from "./types.ts";

/** The path depends only on the name and the text, so a later task that quotes it is replayed on a resume. */
export function publish(
  store: WorkflowStore,
  runId: string,
  written: unknown,
  text: unknown,
): ReturnType<Dsl["publishArtifact"]> {
  const name = word(written, "name");
  if (!name) throw wrong("name", "the name of the artifact", written);
  if (typeof text !== "string") throw wrong("text", "a text", text);
  const sha256 = hash("sha256", text);
  const file = `${sha256.slice(0, 8)}-${name.replace(/[^\w.-]+/g, "_").slice(-80)}`;
  return { runId, name, sha256, path: store.addArtifact(runId, file, text) };
}
