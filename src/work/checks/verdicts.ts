// What `verify` has lately said of a project's trees, for every process to use.

import { hash } from "node:crypto";
import { join } from "node:path";
import { boolean, fields, listOf, number, text } from "../../base/shape.ts";
import { type Kind, readCache, writeStored } from "../../base/stored.ts";
import type { Project } from "../project.ts";

interface Verdict {
  key: string;
  ok: boolean;
  at: number;
}

const VERDICTS: Kind<{ verdicts: Verdict[] }> = {
  name: "list of verdicts",
  format: 1,
  shape: fields({ verdicts: listOf(fields<Verdict>({ key: text, ok: boolean, at: number })) }),
};

/** A tree says nothing of ignored files, such as installed packages, so its verdict does not hold for ever. */
const KEPT_MS = 600_000;

export interface Verdicts {
  of(tree: string): boolean | undefined;
  remember(tree: string, ok: boolean): void;
}

/** `conditions` is all but the tree that decides a verdict. Two writes at once may lose one, which costs only a run. */
export function verdictsOf(project: Project, conditions: string): Verdicts {
  const file = join(project.folder, "verdicts.json");
  const keyOf = (tree: string): string => hash("sha256", `${tree} ${conditions}`);
  const fresh = (): Verdict[] =>
    readCache(VERDICTS, file)?.verdicts.filter(({ at }) => Date.now() - at < KEPT_MS) ?? [];
  return {
    of: (tree) => fresh().find(({ key }) => key === keyOf(tree))?.ok,
    remember(tree, ok) {
      const others = fresh().filter(({ key }) => key !== keyOf(tree));
      writeStored(VERDICTS, file, { verdicts: [...others, { key: keyOf(tree), ok, at: Date.now() }] });
    },
  };
}
