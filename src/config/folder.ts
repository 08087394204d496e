import { isAbsolute, resolve } from "node:path";
import { expandHome } from "../base/paths.ts";
import { type Reader, text, wrong } from "../contract/values.ts";

/** A folder in the user's settings, which hold for every project and so cannot be relative to one. */
export const folder: Reader<string> = (value, field) => {
  const path = expandHome(text(value, field).trim());
  if (!isAbsolute(path)) throw wrong(field, 'an absolute path, or one that starts with "~/"', value);
  return resolve(path);
};
