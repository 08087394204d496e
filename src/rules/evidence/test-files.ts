// Tells tests, and the files of the command that runs them, from the code that they test.

const TEST_FOLDER = /(^|\/)(tests?|specs?|e2e|testdata|__(tests|snapshots|mocks|fixtures)__)\//;
const TEST_NAME = /(^|\/)(tests?\.\w+|test[_-][^/]+|[^/]+[._-](test|spec)\.\w+|\w+Tests?\.(java|kt|php)|[^/]+\.snap)$/;
const RUNNER =
  /(^|\/)((package|composer)\.json|\.npmrc|(vitest|jest|playwright|ava)\.(config|setup|workspace)\.\w+|\.mocharc\.\w+|pyproject\.toml|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|\.coveragerc|(conftest|noxfile|sitecustomize)\.py|(GNUm|[Mm])akefile|[Jj]ustfile|Cargo\.toml|\.cargo\/config(\.toml)?|nextest\.toml|CMakeLists\.txt|CTest\w+\.cmake|pom\.xml|\.mvn\/[\w.]+\.config|phpunit(\.dist)?\.xml(\.dist)?)$/;
const PROSE = /\.(md|rst|adoc)$|(^|\/)(README|CHANGELOG|LICENSE|NOTICE|AUTHORS)(\.txt)?$|(^|\/)\.gitignore$/;

export const isTest = (path: string): boolean => TEST_FOLDER.test(path) || TEST_NAME.test(path);

const RUNS_ALL_TESTS = /(^|\/)(tests?|all|run[\w-]*|test[_-](all|runner))(\.\w+)?$/;

/** Whether a script is one test, by its name. What it runs is then the code under test, and no part of the command. */
export const isSingleTest = (path: string): boolean => isTest(path) && !RUNS_ALL_TESTS.test(path);

/** Whether a test runner or a build tool reads this file by its name. */
export const isRunnerFile = (path: string): boolean => RUNNER.test(path);

export const isProse = (path: string): boolean => PROSE.test(path);

const INTERPRETER = /(^|\/)(\.|source|(ba|z|da)?sh|node|tsx|bun|deno|python[\d.]*|@?php|ruby|perl)$/;
const LOADS = /^(--(import|require|loader|config|configuration|bootstrap)|-r)$/;
const PREFIX = /^(\w+=.*|exec|env|time|then|do|else|if|!|npx|uv|poetry|run)$/;

export const wordsOf = (command: string): string[] => command.split(/[\s"';&|()]+/).filter(Boolean);

/** The paths that a shell text may run or load. A file that it only reads, as `grep` does, is what it checks. */
export function programsOf(script: string): string[] {
  return script.split(/[\n;&|()]+/).flatMap((command) => {
    const all = wordsOf(command.replace(/^\t[@+-]+/, "").replace(/(--[\w-]+)=/g, "$1 "));
    const [program, ...rest] = all.slice(all.findIndex((word) => !PREFIX.test(word)));
    if (!program) return [];
    const loaded = rest.filter((_, at) => LOADS.test(rest[at - 1] ?? ""));
    const main = INTERPRETER.test(program) && rest.find((word) => !word.startsWith("-") && !loaded.includes(word));
    const isModule = rest[rest.indexOf(main || "") - 1] === "-m";
    const mains = main ? (isModule ? [`${main}.py`, `${main}/__main__.py`] : [main]) : [];
    return [...(program.includes("/") ? [program] : []), ...mains, ...loaded];
  });
}

/** The scripts of a package.json or composer.json that `command` leads to. */
export function scriptsOf(manifest: string, command: string): string[] {
  let scripts: Record<string, unknown>;
  try {
    scripts = { ...JSON.parse(manifest).scripts };
  } catch {
    return [];
  }
  const names = new Set(wordsOf(command));
  const found: string[] = [];
  for (const name of names) {
    const lines = [`pre${name}`, name, `post${name}`].flatMap((key) =>
      Object.hasOwn(scripts, key) ? scripts[key] : [],
    );
    found.push(...lines.map(String));
    for (const word of wordsOf(lines.join(" "))) names.add(word.replace(/^@/, ""));
  }
  return found;
}

const DECLARES_TEST =
  /\b(test|it)(\.\w+)*\s*\(|\b(def|function) test|\bfunc (Test|Fuzz|Example)|#\[(\w+::)?test\b|@Test\b|\badd_test\b/g;
const ASSERTS = /\b(assert|expect|require\.|should)/i;

/** Whether tests have gained a case or an assertion. Moving, renaming or commenting them gains none. */
export function hasNewTests(before: readonly string[], after: readonly string[]): boolean {
  const cases = (texts: readonly string[]): number => texts.join("\n").match(DECLARES_TEST)?.length ?? 0;
  const squeezed = (text: string): string => text.replace(/[\s"',;]/g, "");
  const old = squeezed(before.join(""));
  const isNewAssertion = (line: string): boolean =>
    ASSERTS.test(line) && !/^\s*(\/\/|#|\*|import |from |use )/.test(line) && !old.includes(squeezed(line));
  // Some runners have no word for a case: each file is one.
  const [had, has] = cases(after) ? [cases(before), cases(after)] : [before.length, after.length];
  return has > had || after.some((text) => text.split("\n").some(isNewAssertion));
}
