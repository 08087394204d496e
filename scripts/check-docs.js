// Holds the docs to the code. Takes the folder whose docs to check; the default is this package.
import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import ts from "typescript";
import { main } from "../src/surfaces/cli/main.ts";
import * as tools from "../src/surfaces/tool/tools.ts";

const packageRoot = fileURLToPath(new URL("..", import.meta.url));
const root = resolve(process.argv[2] ?? packageRoot);
const read = (file) => readFileSync(resolve(root, file), "utf8");
const find = (...patterns) => globSync(patterns, { cwd: root }).sort();

const FENCED = /^ *```[\s\S]*?^ *```/gm;
const SPAN = /`[^`]+`/g;
/** Only code counts, since names such as "stop" and "name" are plain words too. */
const code = find("README.md", "docs/**/*.md")
  .map(read)
  .flatMap((text) => [...(text.match(FENCED) ?? []), ...(text.replace(FENCED, "").match(SPAN) ?? [])])
  .map((snippet) => snippet.replace(/\s+/g, " "))
  .join("\n");
const lacks = (pattern) => !new RegExp(`(?<![\\w-])${pattern}(?![\\w-])`).test(code);

/** The program as the binary builds it, caught before it parses anything. */
async function program() {
  let built;
  Command.prototype.parseAsync = async function () {
    built = this;
  };
  await main([], packageRoot);
  return built;
}

function* commandGaps(command, parents = []) {
  const path = [...parents, command.name()];
  // "belay workflow ls|run" names two commands.
  if (lacks([...parents, `([\\w-]+\\\\?\\|)*${command.name()}`].join(" "))) yield `the command "${path.join(" ")}"`;
  for (const { long, hidden } of command.options)
    if (!hidden && lacks(long)) yield `the option ${long} of "${path.join(" ")}"`;
  for (const child of command.createHelp().visibleCommands(command))
    if (child.name() !== "help") yield* commandGaps(child, path);
}

/** Settings with no default exist only in the type of the file. */
function* settingGaps() {
  const file = join(packageRoot, "src", "config", "settings.ts");
  const compiled = ts.createProgram([file], {
    strict: true,
    types: [],
    lib: ["lib.es5.d.ts"],
    module: ts.ModuleKind.NodeNext,
  });
  const checker = compiled.getTypeChecker();
  const declared = compiled.getSourceFile(file).statements.find(({ name }) => name?.text === "SettingsFile");
  const keys = (type, prefix) =>
    type.getProperties().flatMap((key) => {
      const value = checker.getTypeOfSymbol(key).getNonNullableType();
      const isCollection = checker.isArrayType(value) || value.symbol?.name === "ReadonlyMap";
      const nests = value.flags & ts.TypeFlags.Object && !isCollection;
      return [[...prefix, key.name], ...(nests ? keys(value, [...prefix, key.name]) : [])];
    });
  for (const path of keys(checker.getTypeAtLocation(declared), []))
    if (lacks(path.join("\\b.*\\b"))) yield `the setting "${path.join(".")}"`;
}

function* fieldGaps(tool, { properties = {}, items }) {
  if (items) yield* fieldGaps(tool, items);
  for (const [name, field] of Object.entries(properties)) {
    if (lacks(name)) yield `the field "${name}" of ${tool}`;
    for (const value of field.enum ?? []) if (lacks(value)) yield `the ${name} "${value}" of ${tool}`;
    yield* fieldGaps(tool, field);
  }
}

function* toolGaps() {
  for (const { name, parameters } of Object.values(tools)) {
    if (lacks(name)) yield `the tool ${name}`;
    yield* fieldGaps(name, parameters);
  }
}

/**
 * A path counts if it is a whole code span, or an argument of an npm script. Others, as in a sample task, are in the
 * reader's project. The architecture page also gives Belay's source by the end of its path.
 */
function* missingPaths(file) {
  const text = read(file);
  const spans = (text.replace(FENCED, "").match(SPAN) ?? []).map((span) => span.slice(1, -1));
  // A test runner takes the start of a path.
  const filters = (text.match(/\bnpm (test|run) [^`#\n]*/g) ?? []).flatMap(
    (command) => command.match(/(?<= )(src|test)\/[\w./-]+/g) ?? [],
  );
  const isSourceFolder = (span) => /^[\w/-]+\/$/.test(span) && existsSync(join(root, "src", span.split("/")[0]));
  const short = (span) => file.endsWith("architecture.md") && (/^[\w./-]+\.ts$/.test(span) || isSourceFolder(span));
  const globs = new Map([
    ...filters.map((path) => [path, [`${path}*`]]),
    ...spans.filter(short).map((path) => [path, [path, `src/**/${path}`]]),
    ...spans.filter((span) => /^(src|test)\/[\w./*-]+$/.test(span)).map((path) => [path, [path]]),
  ]);
  for (const [path, patterns] of globs)
    if (!find(...patterns).length) yield `${file} names ${path}, which does not exist.`;
}

/** As GitHub makes them from headings. */
const anchorsOf = (file) =>
  Array.from(
    read(file)
      .replace(FENCED, "")
      .matchAll(/^#+ (.+)/gm),
    ([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-"),
  );

function* brokenLinks(file) {
  const prose = read(file).replace(FENCED, "").replace(SPAN, "");
  for (const [, link] of prose.matchAll(/(?:\]\(|^\[[^\]]+\]: |\b(?:src|href)=")([^\s)"]+)/gm)) {
    if (/^[a-z]+:/.test(link)) continue;
    const [path, anchor] = link.split("#");
    const target = path ? resolve(root, dirname(file), decodeURI(path)) : resolve(root, file);
    if (!existsSync(target) || (anchor && target.endsWith(".md") && !anchorsOf(target).includes(anchor)))
      yield `${file} links to ${link}, which does not exist.`;
  }
}

const gaps = [...commandGaps(await program()), ...settingGaps(), ...toolGaps()];
const problems = [
  ...gaps.map((gap) => `Neither README.md nor docs/ has ${gap}.`),

  ...find("*.md", "{docs,skills,examples}/**/*.md").flatMap((file) => [...missingPaths(file), ...brokenLinks(file)]),
];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length ? 1 : 0;
