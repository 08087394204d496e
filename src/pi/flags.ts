import { existsSync } from "node:fs";
import { resolve } from "node:path";

const words = (list: string): Set<string> => new Set(list.split(" "));

/** These choose the session, the parent's model or the display, or are secret. Trust is passed on as it was settled. */
const DROPPED = words("--continue -c --resume -r --no-session --print -p --verbose --approve -a --no-approve -na");
const DROPPED_WITH_VALUE = words(
  "--mode --provider --model --api-key --name -n --session --session-id --fork --session-dir --thinking --use-theme --tui-mode --theme",
);
const PATHS = words("--extension -e --skill --prompt-template --system-prompt --append-system-prompt");
const VALUES = words("--tools -t --exclude-tools -xt --models");
const SWITCHES = words(
  "--no-tools --no-builtin-tools --no-extensions --no-mcp --no-skills --no-prompt-templates --no-themes --no-context-files --offline",
);

/** Those of Pi's arguments that shape a child's rights and resources. An extension's own flags are among them. */
export function flagsToPassOn(args: readonly string[]): string[] {
  const rest = [...args];
  const kept: string[] = [];
  for (let flag = rest.shift(); flag !== undefined && flag !== "--"; flag = rest.shift()) {
    if (!flag.startsWith("-") || flag.startsWith("---") || DROPPED.has(flag)) continue;
    if (DROPPED_WITH_VALUE.has(flag)) {
      rest.shift();
    } else if (PATHS.has(flag) || VALUES.has(flag)) {
      const value = rest.shift() ?? "";
      kept.push(flag, PATHS.has(flag) && existsSync(value) ? resolve(value) : value);
    } else {
      const takesValue = /^--[^=]+$/.test(flag) && !SWITCHES.has(flag) && /^[^-@]/.test(rest[0] ?? "");
      kept.push(flag, ...rest.splice(0, Number(takesValue)));
    }
  }
  return kept;
}
