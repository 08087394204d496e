// What a shell command tells of itself. It expands nothing, so it knows only what is plainly written.

import { relative, resolve } from "node:path";
import { isInside, realTarget } from "../../base/paths.ts";
import { pipelinesOf, type ShellCommand } from "../../base/shell/pipelines.ts";
import { isGitData, type RawPath, toRaw } from "../../git/paths.ts";
import { attempt } from "../../text/plain.ts";

const LOOKS =
  /^($|for |(\[\[?|test|true|false|:|sleep|break|exit|cd|pwd|echo|printf|seq|date|ls|cat|head|tail|wc|grep|rg|ps)( |$)|git (status|diff|log|show)( |$)(?!.*--output))/s;
const WRITES_ITS_WORDS = /^(touch|tee) /;
const EXPANDS = /[$*?[{~…]/;
/** The parser stops somewhere in a longer one. */
const MOST_CHARACTERS = 30_000;
const MOST_PATHS = 200;

export interface CommandLine {
  /** The paths in the project that its words could mean. */
  named: RawPath[];
  /** The folders that it goes into, or takes files from by a pattern. */
  places: RawPath[];
  /** The files that it prints, which the child has then read. */
  shown: RawPath[];
  /** The files that it plainly writes, as with `>` or `sed -i`. */
  written: RawPath[];
  /** Whether it can write nothing else in the project: it only looks, waits and redirects. */
  writesNoMore: boolean;
  usesGit: boolean;
}

const spoken = ({ words }: ShellCommand): string => words.join(" ");

const outputsOf = ({ redirects }: ShellCommand): string[] =>
  redirects.flatMap(({ operator, target }) =>
    operator.includes(">") && !/^(\/dev\/null|\d)$/.test(target) ? target : [],
  );

const printedBy = (command: ShellCommand): string[] =>
  command.words[0] === "cat" && !outputsOf(command).length ? command.words.slice(1) : [];

export function readCommandLine(line: string | undefined, cwd: string, root: string): CommandLine {
  const inProject = (words: readonly string[], follow = (file: string): string => file): RawPath[] => {
    const files = [...new Set(words)].slice(0, MOST_PATHS).map((word) => follow(resolve(cwd, word)));
    const paths = files
      .filter((file) => file !== root && isInside(root, file))
      .map((file) => toRaw(relative(root, file)));
    return paths.filter((path) => !isGitData(path));
  };
  const commands = pipelinesOf(line ?? "").flatMap(({ commands }) => commands);
  const words = commands.flatMap(({ words, redirects }) => [...words, ...redirects.map(({ target }) => target)]);
  const folders = commands.flatMap((command) => /^cd (.+)/.exec(spoken(command))?.[1] ?? []);
  const argumentsOf = (program: RegExp): string[] =>
    commands.flatMap((command) => (program.test(spoken(command)) ? command.words : []));
  const outputs = [
    ...commands.flatMap(outputsOf),
    ...argumentsOf(WRITES_ITS_WORDS).filter((word) => !WRITES_ITS_WORDS.test(`${word} `)),
  ];
  const isPlain = (command: ShellCommand): boolean =>
    LOOKS.test(spoken(command)) || WRITES_ITS_WORDS.test(spoken(command));
  const areOutputsKnown = !outputs.some((word) => folders.length || EXPANDS.test(word)) && outputs.length < MOST_PATHS;
  const written = [...outputs, ...argumentsOf(/^(rm|sed -i\S*) /)];
  return {
    named: inProject(words),
    places: inProject([...folders, ...words.flatMap((word) => /^([^*?]*)\/[^/]*[*?]/.exec(word)?.[1] ?? [])]),
    shown: folders.length ? [] : inProject(commands.flatMap(printedBy)),
    written: folders.length ? [] : inProject(written, (file) => attempt(() => realTarget(file)) ?? file),
    writesNoMore: line !== undefined && line.length < MOST_CHARACTERS && areOutputsKnown && commands.every(isPlain),
    usesGit: /\bgit\b/.test(line ?? ""),
  };
}
