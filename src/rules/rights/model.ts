import { Refusal } from "../../contract/refusal.ts";
import { THINKING_LEVELS, type Thinking } from "../../contract/run.ts";
import { nearest } from "../../text/nearest.ts";
import { quoted } from "../../text/plain.ts";

/** Models by `provider/id`. */
export interface ModelCatalog {
  /** The parent's. */
  current: string | undefined;
  known(): readonly string[];
  hasCredentials(model: string): boolean;
}

const providerOf = (model: string): string => model.slice(0, model.indexOf("/"));
const idOf = (model: string): string => model.slice(model.indexOf("/") + 1);
const wordsOf = (id: string): string[] => id.toLowerCase().split(/[-_/.:]/);

/** Bedrock starts an id with the region that serves it, as in "eu.anthropic.claude-sonnet-4-6". */
const regionOf = (model: string): string => /^([a-z-]+)\.[a-z]+\./.exec(idOf(model))?.[1] ?? "";

/** Words that mark a slower, dearer, smaller or specialised edition of a model. */
const EDITIONS =
  /^(batch|free|floor|nitro|online|extended|thinking|fast|highspeed|lite|mini|nano|pro|image|audio|tts|live|realtime|vision|embedding|search|research|robotics|computer|customtools|codex|cyber|healthcare|exp)$/;

/** Its version, without a date or Bedrock's revision. */
const versionOf = (model: string): string =>
  idOf(model)
    .replace(/-(\d{8}|\d{4}-\d\d-\d\d|\d\d-\d{2,4}$)|-v\d+(:\d+)?$/g, "")
    .match(/\d+/g)
    ?.join(".") ?? "";

/** An alias such as "sonnet" is a whole word of an id. It means the plain and newest such model in the parent's region. */
function byAlias(alias: string, { known, current = "" }: ModelCatalog): string[] {
  const isEdition = (model: string): boolean =>
    wordsOf(idOf(model)).some((word) => word !== alias && EDITIONS.test(word));
  const isElsewhere = (model: string): boolean =>
    providerOf(model) === providerOf(current) && regionOf(model) !== regionOf(current);
  // A request that leaves the user's region may break a rule that they chose it for.
  const isAllowed = (model: string): boolean => !(regionOf(current) && isElsewhere(model)) && !model.endsWith(":batch");
  return known()
    .filter((model) => wordsOf(idOf(model)).includes(alias) && isAllowed(model))
    .sort(
      (a, b) =>
        Number(isEdition(a)) - Number(isEdition(b)) ||
        Number(isElsewhere(a)) - Number(isElsewhere(b)) ||
        versionOf(b).localeCompare(versionOf(a), "en", { numeric: true }) ||
        idOf(a).length - idOf(b).length,
    );
}

function matching(name: string, catalog: ModelCatalog): string[] {
  const wanted = name.toLowerCase();
  const known = catalog.known();
  const exact = known.filter((model) => model.toLowerCase() === wanted);
  if (exact.length) return exact;
  const byId = known.filter((model) => idOf(model).toLowerCase() === wanted);
  return byId.length || wanted.includes("/") ? byId : byAlias(wanted, catalog);
}

/** The model that a name means: `provider/id`, an id or an alias, with Pi's optional `:thinking` suffix. */
export function chooseModel(name: string | undefined, catalog: ModelCatalog): { model: string; thinking?: Thinking } {
  if (!name || name.toLowerCase() === "inherit" || name === catalog.current) {
    if (catalog.current && catalog.hasCredentials(catalog.current)) return { model: catalog.current };
    throw new Refusal(
      'Pi has no model with credentials. Start Pi and use /login, or set a provider\'s API key. "belay demo" needs neither.',
    );
  }
  const matches = matching(name, catalog);
  const thinking = THINKING_LEVELS.find((level) => name.endsWith(`:${level}`));
  if (!matches.length && thinking) return { ...chooseModel(name.slice(0, -thinking.length - 1), catalog), thinking };

  const usable = matches.filter((model) => catalog.hasCredentials(model));
  const model = usable.find((match) => providerOf(match) === providerOf(catalog.current ?? "")) ?? usable[0];
  if (model) return { model };
  if (matches.length > 1)
    throw new Refusal(
      `"model" ${quoted(name)} is offered by no provider that has credentials. Log in to one with /login.`,
    );
  if (matches[0]) {
    throw new Refusal(
      `"model" ${matches[0]} has no credentials. Log in to ${providerOf(matches[0])} with /login, or leave "model" out.`,
    );
  }
  const available = catalog.known().filter((known) => catalog.hasCredentials(known));
  throw new Refusal(`"model" ${quoted(name)} is not a model that Pi knows. ${nearest(name, available)}`);
}
