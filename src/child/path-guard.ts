import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isGitData } from "../contract/git-names.ts";
import { isObject } from "../contract/values.ts";
import { isInside, realTarget } from "../store/paths.ts";

const PATH_FIELDS = ["path", "file_path", "filePath"];
const FOLDER_FIELDS = ["cwd", "root"];
const NO_PATH = 'It is blocked: each change must name a "path" that can be checked against your workspace.';

export interface Bounds {
  checkout: string;
  root: string;
  cwd: string;
  /** Folders outside the workspace that may be read: dependencies, skills and Pi's docs. */
  readable(): readonly string[];
  /** Where the sandbox keeps what its shell sees as /tmp. */
  temp?: string;
}

/** As Pi's own file tools read a path. */
function resolveAsPi(path: string, cwd: string): string {
  const plain = path.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(/^@/, "");
  if (plain.startsWith("file://")) return resolve(fileURLToPath(plain));
  return resolve(cwd, plain.replace(/^~(?=$|[\\/])/, homedir));
}

/** Pi's `read` tries these spellings when a path does not exist. */
function spellingsOf(path: string): string[] {
  const curly = (text: string): string => text.replaceAll("'", "\u2019");
  const decomposed = path.normalize("NFD");
  return [path, path.replace(/ (AM|PM)\./gi, "\u202F$1."), decomposed, curly(path), curly(decomposed)];
}

/** Keeps an isolated child's file tools in its workspace. It checks arguments; it is not a sandbox. */
export class PathGuard {
  readonly #bounds: Bounds;
  readonly #alsoReadable = new Set<string>();

  constructor(bounds: Bounds) {
    this.#bounds = bounds;
  }

  /** A file in which Pi has saved one of this child's long outputs. */
  allowReading(file: string): void {
    this.#alsoReadable.add(realTarget(file));
  }

  #check(written: string, base: string, writes: boolean): string {
    const { root, checkout, readable, temp } = this.#bounds;
    const path = resolveAsPi(written, base);
    const real = realTarget(path);
    const mayRead = (file: string): boolean =>
      this.#alsoReadable.has(file) || [...readable(), temp ?? root].some((folder) => isInside(folder, file));
    const isAllowed = (file: string): boolean =>
      isInside(root, file) ? !isGitData(relative(root, file)) : !writes && mayRead(file);
    const others = writes
      ? []
      : spellingsOf(path)
          .map(realTarget)
          .filter((file) => file !== real && existsSync(file));
    if ([real, ...others].every(isAllowed)) return path;

    if (isInside(root, real))
      throw new Error(`${written} is blocked: .git is out of reach. Work on the files in ${root}.`);
    const viaLink = isInside(root, path);
    const name = isInside(real, root) ? "" : basename(path);
    const meant = isInside(checkout, real) ? relative(checkout, real) : name;
    const way = viaLink ? `Use a real file under ${root}.` : `Use ${join(root, meant)}, or another path under ${root}.`;
    throw new Error(
      `${written} is blocked: it ${viaLink ? "is a link that leads" : "is"} outside your workspace. ${way}`,
    );
  }

  /**
   * Checks every target of a file tool's call, and returns them. With `pin`, each is also replaced by its absolute
   * path, for a tool that might resolve it from another folder.
   */
  vet(input: Record<string, unknown>, writes: boolean, pin: boolean): string[] {
    const targets: string[] = [];
    const visit = (holder: Record<string, unknown>, outer: string, isCovered: boolean): void => {
      const known = targets.length;
      let base = outer;
      for (const field of [...FOLDER_FIELDS, ...PATH_FIELDS]) {
        const value = holder[field];
        if (value === undefined || value === null || value === "") continue;
        if (typeof value !== "string") throw new Error(`"${field}" must be one path.`);
        const path = this.#check(value, base, writes);
        if (pin) holder[field] = path;
        if (FOLDER_FIELDS.includes(field)) base = path;
        else targets.push(path);
      }
      const covers = isCovered || targets.length > known;
      for (const value of Object.values(holder)) {
        for (const item of [value].flat().filter(isObject)) {
          const before = targets.length;
          visit(item, base, covers);
          // One checked entry of a list must not vouch for another that names its file in some other way.
          if (writes && !covers && Array.isArray(value) && targets.length === before) throw new Error(NO_PATH);
        }
      }
    };
    visit(input, this.#bounds.cwd, false);
    if (targets.length) return targets;
    if (writes) throw new Error(NO_PATH);
    const fallback = this.#check(".", this.#bounds.cwd, false);
    if (pin) input.path = fallback;
    return [fallback];
  }
}
