import type { TestContext } from "vitest";

/** Skips a test with the reason. Vitest's default reporter only counts skipped tests. */
export function skipAloud({ task, skip }: Pick<TestContext, "task" | "skip">, reason: string): never {
  process.stderr.write(`Skipped "${task.name}": ${reason}\n`);
  return skip(reason);
}
