// Files that are only partly about tests: a Rust source with its test module, or a manifest with its test script.
// A cross-check takes that part from one version and the rest from another, so that new code keeps its new dependencies.

export interface Mixed {
  /** The part that is about tests. It is empty if there is none. */
  testPart(text: string): string;
  /** `text` with the test part of `other` in the place of its own. */
  withTestsOf(text: string, other: string): string;
}

const TEST_KEYS = ["scripts", "jest", "mocha", "ava", "c8", "nyc"];

function parsed(text: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return {};
  }
}

const testKeys = (text: string) => Object.fromEntries(TEST_KEYS.map((key) => [key, parsed(text)[key]]));

const JSON_MANIFEST: Mixed = {
  testPart: (text) => JSON.stringify(testKeys(text)).slice(1, -1),
  withTestsOf: (text, other) => `${JSON.stringify({ ...parsed(text), ...testKeys(other) }, null, 2)}\n`,
};

/** `blocks` can stand anywhere before `end`. `switches` turn tests off and belong where they are, so they only go. */
function byPattern(blocks: RegExp, switches = /(?!)/g, end = /$/): Mixed {
  const all = (text: string, pattern: RegExp): string[] => (text.match(pattern) ?? []).map((part) => part.trim());
  return {
    testPart: (text) => [...all(text, blocks), ...all(text, switches)].join("\n"),
    withTestsOf: (text, other) =>
      text
        .replace(blocks, "")
        .replace(switches, (line) => (other.includes(line) ? line : ""))
        .replace(end, (last) => `\n${all(other, blocks).join("\n")}\n${last}`),
  };
}

/** The tables of a TOML or INI file that have one of these names, or lie below one. */
const tables = (names: string): RegExp => new RegExp(`^\\[\\[?(?:${names})[\\].:].*(?:\\r?\\n(?!\\[).*)*`, "gm");

/**
 * A top-level item under `#[cfg(test)]` or `#[test]`, laid out as rustfmt does it: it ends on its first line, or at the
 * next brace in the first column.
 */
const RUST_TESTS =
  /^(?:#\[.*\]\r?\n)*#\[(?:cfg\((?:all\()?test\b.*?|(?:\w+::)?test\b.*?)\]\s*(?:#\[.*\]\s*)*(?:.*[;}]\r?$|[\s\S]*?^\};?)/gm;

const MIXED: [RegExp, Mixed][] = [
  [/\.rs$/, byPattern(RUST_TESTS)],
  [/(^|\/)(package|composer)\.json$/, JSON_MANIFEST],
  [/(^|\/)pyproject\.toml$/, byPattern(tables("tool\\.(?:pytest|coverage|tox|poe|pdm\\.scripts)"))],
  [/(^|\/)setup\.cfg$/, byPattern(tables("tool:pytest|coverage"))],
  [
    /(^|\/)Cargo\.toml$/,
    byPattern(tables("test|profile\\.test"), /^(?:(?:doc)?test|autotests|harness) *= *false|^default-members *=.*\]/gm),
  ],
  [
    /(^|\/)pom\.xml$/,
    byPattern(
      /<build>[\s\S]*?<\/build>(?![\s\S]*<\/profiles>)/g,
      /<(skipTests|test|maven\.test\.[\w.]+)>[^<]*<\/\1>/g,
      /<\/project>/,
    ),
  ],
];

export const mixedKindOf = (path: string): Mixed | undefined => MIXED.find(([name]) => name.test(path))?.[1];
