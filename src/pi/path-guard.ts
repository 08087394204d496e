import { existsSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expandHome, isInside, realTarget } from "../base/paths.ts";
import { isObject } from "../contract/values.ts";
import type { Isolation } from "../drivers/child.ts";
import type { ViewFiles } from "../exec/view.ts";
import { isGitData } from "../git/paths.ts";
import type { Host } from "./host.ts";
import { references } from "./isolation.ts";

const PATH_FIELDS = ["path", "file_path", "filePath"];
const FOLDER_FIELDS = ["cwd", "root"];
const NO_PATH = 'It is blocked: each change must name a "path" that can be checked against your workspace.';

/** What a tool does at a path. To `list` is to see names only. */
export type Use = "list" | "read" | "write";

/** As Pi's own file tools read a path. */
function resolveAsPi(path: string, cwd: string): string {
  const plain = path.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(/^@/, "");
  if (plain.startsWith("file://")) return resolve(fileURLToPath(plain));
  return resolve(cwd, expandHome(plain));
}

/** The file that a call of a file tool names, where no guard has worked that out. */
export function fileNamedBy(input: unknown, cwd: string): string | undefined {
  const path = isObject(input) ? PATH_FIELDS.map((field) => input[field]).find(Boolean) : undefined;
  const spellings = typeof path === "string" ? spellingsOf(resolveAsPi(path, cwd)) : [];
  return spellings.find(existsSync) ?? spellings[0];
}

/** Every file that a call may mean, at any depth. None if it also names a folder to start from, which tools read differently. */
export function filesNamedBy(input: unknown, cwd: string): string[] {
  const holdersIn = (value: unknown): Record<string, unknown>[] =>
    [value]
      .flat()
      .filter(isObject)
      .flatMap((holder) => [holder, ...Object.values(holder).flatMap(holdersIn)]);
  const holders = holdersIn(input);
  if (holders.some((holder) => FOLDER_FIELDS.some((field) => holder[field]))) return [];
  const paths = holders.flatMap((holder) => PATH_FIELDS.map((field) => holder[field]).filter(Boolean));
  if (!paths.every((path) => typeof path === "string")) return [];
  return paths.flatMap((path) => spellingsOf(resolveAsPi(path, cwd)).filter((file, at) => !at || existsSync(file)));
}

/** Pi's `read` tries these spellings when a path does not exist. */
function spellingsOf(path: string): string[] {
  const curly = (text: string): string => text.replaceAll("'", "\u2019");
  const decomposed = path.normalize("NFD");
  return [path, path.replace(/ (AM|PM)\./gi, "\u202F$1."), decomposed, curly(path), curly(decomposed)];
}

/**
 * Keeps an isolated child's file tools in its workspace. It checks arguments; it is not a sandbox. `isolation` is a
 * function because a paused child can stay in memory and be resumed with a new one.
 */
export function pathGuard(host: Host, isolation: () => Isolation, cwd: string) {
  const { root, temp } = isolation();
  const files = (): ViewFiles => isolation().files;
  const alsoReadable = new Set<string>();

  /** Where `path` leads, if a file tool may go there. */
  async function allowedTarget(path: string, writes: boolean): Promise<string | undefined> {
    const plain = realTarget(path);
    const isReference = (file: string): boolean =>
      !writes && (alsoReadable.has(file) || [...references(host), temp].some((folder) => isInside(folder, file)));
    const real = await files().resolve(path);
    const isInTree = isInside(root, real);
    const isInView = isInTree && (await files().locate(real)).length > 0;
    // Pi's folder, with its skills, may lie in the checkout and still be no part of the view.
    if (!isInView && isReference(plain)) return plain;
    if (isInTree) return isGitData(relative(root, real)) ? undefined : real;
    return !writes && (await files().isUsersLink(path, real)) ? real : undefined;
  }

  async function refusal(written: string, path: string): Promise<Error> {
    const real = await files().resolve(path);
    if (isInside(root, real))
      return new Error(`${written} is blocked: .git is out of reach. Work on the files in ${root}.`);
    const viaLink = isInside(root, path);
    const meant = isInside(real, root) ? "" : basename(path);
    const way = viaLink ? `Use a real file under ${root}.` : `Use ${join(root, meant)}, or another path under ${root}.`;
    return new Error(
      `${written} is blocked: it ${viaLink ? "is a link that leads" : "is"} outside your workspace. ${way}`,
    );
  }

  /** The real file or folder that the tool should be given for `written`. */
  async function check(written: string, base: string, use: Use): Promise<string> {
    const path = resolveAsPi(written, base);
    const real = await allowedTarget(path, use === "write");
    if (!real) throw await refusal(written, path);
    if (use === "write") {
      await files().readyToWrite(real);
      return real;
    }
    const places = isInside(root, real) ? await files().locate(real) : [real];
    for (const place of use === "read" ? places : [])
      if (await files().hidesFilesIn(place))
        throw new Error(`${written} is blocked: it holds files that are kept from you. Name a file or a folder in it.`);
    const [place = real] = places;
    for (const spelling of existsSync(place) ? [] : spellingsOf(place).filter(existsSync))
      if (!(await allowedTarget(spelling, false))) throw await refusal(written, spelling);
    return place;
  }

  /**
   * Checks every target of a file tool's call, and returns their real places. Each that is not what the call says is put
   * into the call. With `pin` they all are, for a tool that might resolve a path from another folder.
   */
  async function vet(input: Record<string, unknown>, use: Use, pin: boolean): Promise<string[]> {
    const writes = use === "write";
    const targets: string[] = [];
    const visit = async (holder: Record<string, unknown>, outer: string, isCovered: boolean): Promise<void> => {
      const known = targets.length;
      let base = outer;
      for (const field of [...FOLDER_FIELDS, ...PATH_FIELDS]) {
        const value = holder[field];
        if (value === undefined || value === null || value === "") continue;
        if (typeof value !== "string") throw new Error(`"${field}" must be one path.`);
        const path = await check(value, base, use);
        if (pin || path !== resolveAsPi(value, base)) holder[field] = path;
        if (FOLDER_FIELDS.includes(field)) base = path;
        else targets.push(path);
      }
      const covers = isCovered || targets.length > known;
      for (const value of Object.values(holder)) {
        for (const item of [value].flat().filter(isObject)) {
          const before = targets.length;
          await visit(item, base, covers);
          // One checked entry of a list must not vouch for another that names its file in some other way.
          if (writes && !covers && Array.isArray(value) && targets.length === before) throw new Error(NO_PATH);
        }
      }
    };
    await visit(input, cwd, false);
    if (targets.length) return targets;
    if (writes) throw new Error(NO_PATH);
    input.path = await check(".", cwd, use);
    return [input.path as string];
  }

  /** For a file in which Pi has saved one of this child's long outputs. */
  const allowReading = (file: string): void => void alsoReadable.add(realTarget(file));

  return { vet, allowReading, resolve: (path: string) => files().resolve(path) };
}

export type PathGuard = ReturnType<typeof pathGuard>;
