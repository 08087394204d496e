// Reads the `evidence` key of an agent file.
import { about } from "../contract/refusal.ts";
import { flag, isObject, oneOf, type Reader, readFields, unwrapJson, word, words, wrong } from "../contract/values.ts";
import type { EvidenceRules, Level } from "../rules/evidence/rules.ts";
import { keywordOf } from "./front-matter.ts";

const level: Reader<Level> = (value, field) =>
  ["off", "false"].includes(keywordOf(value))
    ? "none"
    : (oneOf(["none", "warn", "require"] as const)(value, field) ?? "none");

const globs: Reader<string[]> = (value, field) => {
  const given = unwrapJson(value);
  const list = words(typeof given === "string" ? given.split(/,(?![^{}]{0,200}\})/) : given, field);
  const bad = list.find((glob) => /^[!~]|(^|[{,])\/|(^|[/{,])\.\.($|[/},])/.test(glob));
  if (bad) throw wrong(field, 'globs inside the child\'s folder, such as "reports/*.md"', bad);
  return list;
};

export function readEvidence(value: unknown, key: string): EvidenceRules {
  const rules = about(`In "${key}"`, () =>
    readFields<EvidenceRules>(isObject(value) ? value : { mode: value }, {
      mode: level,
      requireAnyToolCall: flag,
      requireAnyOf: words,
      claimsWithoutEvidence: (given, field) => keywordOf(given) === "true" || level(given, field),
      marker: word,
      artifacts: globs,
    }),
  );
  return { mode: "warn", ...rules };
}
