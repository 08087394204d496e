// Other tools' files. Reporting a broken one is its owner's job, so here it reads as empty.

import { readTextFile } from "../base/text-file.ts";
import { isObject } from "../contract/values.ts";
import { attempt } from "../text/plain.ts";

export const objectIn = (value: unknown): Record<string, unknown> => (isObject(value) ? value : {});
export const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const jsonIn = (file: string): Record<string, unknown> =>
  objectIn(attempt(() => JSON.parse(readTextFile(file) ?? "")));
