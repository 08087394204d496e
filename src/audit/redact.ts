// Each pattern here takes time in proportion to its text. In doubt, more is hidden.

const HIDDEN = "[redacted]";
const SECRET_NAME =
  /secret|token|passw|passphrase|credential|cookie|signature|authoriz|(api|access|private)key|(^|[_.-])(key|pass|pwd|pat|auth|sig)($|[_.-])/i;
const KEY_SHAPES =
  /(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|\b(?:sk-|[sr]k_(?:live|test)_|npm_|hf_|pypi-|eyJ))[\w.-]{16}[\w.-]*/g;
/** A shorter value would match ordinary words. */
const SHORTEST_VALUE = 6;

/** Hides the values of secret-looking variables. For whole texts, since a value may hold spaces or quotes. */
export function hideValues(text: string, env: NodeJS.ProcessEnv): string {
  const values = Object.entries(env).flatMap(([name, value = ""]) =>
    name !== "PWD" && SECRET_NAME.test(name) && value.length >= SHORTEST_VALUE ? value : [],
  );
  // Longest first, since one may hold another.
  return values.sort((a, b) => b.length - a.length).reduce((rest, value) => rest.replaceAll(value, HIDDEN), text);
}

/** Where a secret begins that may run to the end of the word. */
function secretStart(word: string): number | undefined {
  for (const { 0: whole, 1: name = "", 2: separator, index } of word.matchAll(/([\w.-]+)(\\?["']?\s*[=:])?/g)) {
    const end = index + whole.length;
    if (separator ? SECRET_NAME.test(name) : /^bearer$/i.test(name) && word[end] === " ") return end;
    if (name.endsWith("-----BEGIN")) return index;
  }
  return undefined;
}

function hideLogin(word: string): string {
  const start = word.search(/:\/\/[^/:@\s]*[:@]/);
  // The last one, since a password may hold an @.
  const end = word.lastIndexOf("@");
  return start >= 0 && end > start ? `${word.slice(0, start)}://${HIDDEN}${word.slice(end)}` : word;
}

/** For one argument or path. */
export function redactWord(word: string): string {
  const start = secretStart(word);
  const login = hideLogin(word);
  // With both kinds in one word, hiding either may remove what shows the other.
  const cut = start !== undefined && login !== word ? Math.min(start, word.indexOf("://") + 3) : start;
  return (cut === undefined ? login : word.slice(0, cut) + HIDDEN).replace(KEY_SHAPES, HIDDEN);
}

/** For a command's words, where one may say that the next is a secret. */
export function redactWords(words: readonly string[]): string[] {
  const takesPassword = words.some((word) => /(^|\/)(mysql\w{0,8}|mariadb|sshpass|login)$/.test(word));
  return words.map((word, at) => {
    const before = words[at - 1] ?? "";
    const isNamed = /^(-[\w-]+|[\w-]+:|\w+)$/.test(before) && SECRET_NAME.test(before);
    if (isNamed || /^(bearer|basic)$/i.test(before) || (takesPassword && before === "-p")) return HIDDEN;
    if (/^(-[a-zA-Z]{0,6}u|--(proxy-)?user)$/.test(before) && word.includes(":")) return HIDDEN;
    if (takesPassword && /^-p./s.test(word)) return `-p${HIDDEN}`;
    const attached = /^(-u|--(?:proxy-)?user=)[^:]*:/.exec(word);
    return attached ? attached[1] + HIDDEN : redactWord(word);
  });
}
