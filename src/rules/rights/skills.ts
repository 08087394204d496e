import { Refusal } from "../../contract/refusal.ts";
import { nearest } from "../../text/nearest.ts";
import { quoted } from "../../text/plain.ts";
import { type Rules, splitEntries } from "./policy.ts";

export interface Skill {
  name: string;
  file: string;
}

export interface SkillCatalog {
  /** Those that the parent has. */
  loaded: readonly Skill[];
  /** The skills that a name or a path means, whether the parent has them on or off. */
  find(entry: string): Skill[];
}

/** The files of a child's skills. Undefined, where there is no rule, leaves Pi's own discovery standing. */
export function planSkills(
  task: readonly string[] | undefined,
  profile: readonly string[] | undefined,
  policy: Rules,
  catalog: SkillCatalog,
): { files?: string[]; notes: string[] } {
  if (!task && !profile && !policy.allow.length && !policy.deny.length) return { notes: [] };
  const find = (entry: string, where: string): Skill[] => {
    const skills = catalog.find(entry);
    if (skills.length) return skills;
    const names = catalog.loaded.map(({ name }) => name);
    throw new Refusal(`${where} names the skill ${quoted(entry)}, which Pi cannot find. ${nearest(entry, names)}`);
  };
  const means = (entry: string, { name, file }: Skill): boolean =>
    entry.toLowerCase() === name.toLowerCase() || catalog.find(entry).some((skill) => skill.file === file);
  const denialOf = (skill: Skill): string | undefined => policy.deny.find(({ entry }) => means(entry, skill))?.file;

  const asked = splitEntries(task);
  const own = splitEntries(profile);
  const notes: string[] = [];
  let skills: Skill[];
  if (asked.exact) {
    skills = asked.allow.flatMap((entry) => find(entry, '"skills"'));
    const denied = skills.find(denialOf);
    if (denied)
      throw new Refusal(`The skill "${denied.name}" is denied by ${denialOf(denied)}. Remove it from "skills".`);
  } else {
    const missing = own.allow.filter((entry) => !catalog.find(entry).length);
    if (missing.length) notes.push(`Its agent lists skills that this Pi does not have: ${missing.join(", ")}.`);
    const allowed = policy.allow.filter(({ entry }) => !policy.deny.some((denial) => denial.entry === entry));
    skills = own.exact
      ? own.allow.flatMap((entry) => catalog.find(entry))
      : [...catalog.loaded, ...allowed.flatMap(({ entry, file }) => find(entry, file))];
  }
  for (const entry of asked.deny) find(entry, '"skills"');
  const kept = skills.filter(
    (skill) => !denialOf(skill) && ![...asked.deny, ...own.deny].some((entry) => means(entry, skill)),
  );
  return { files: [...new Set(kept.map(({ file }) => file))], notes };
}
