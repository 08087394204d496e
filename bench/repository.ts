import { setTimeout as sleep } from "node:timers/promises";
import type { Stage } from "./stage.ts";
import { median } from "./statistics.ts";

export const pathOf = (index: number): string =>
  `src/${Math.floor(index / 1000)}/${Math.floor(index / 50)}/${index}.ts`;

/** Commits `count` files of about 1 KB, 50 to a folder. */
export async function generate(stage: Stage, count: number): Promise<void> {
  const content = (index: number): string => `export const value${index} = ${index};\n`.repeat(30);
  stage.commit(Object.fromEntries(Array.from({ length: count }, (_, index) => [pathOf(index), content(index)])));
  // Git rereads every file that is as new as its index, until the index is written in a later second.
  await sleep(1000);
  stage.git("status");
}

/** The median of five runs of `git status`, in ms. */
export function timeStatus(stage: Stage): number {
  const time = (): number => {
    const start = performance.now();
    stage.git("status");
    return performance.now() - start;
  };
  return median(Array.from({ length: 5 }, time));
}
