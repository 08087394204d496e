// The public surface as one fact a line, so that an addition leaves every earlier line as it is.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import ts from "typescript";
import { vi } from "vitest";
import { main } from "../../src/surfaces/cli/main.ts";
import { PACKAGE, type World } from "../support/world.ts";

interface Schema {
  type: string;
  enum?: string[];
  items?: Schema;
  required?: string[];
  properties?: Record<string, Schema>;
}

function* schemaFacts(path: string, schema: Schema): Generator<string> {
  const required = schema.required?.length ? `, requires ${schema.required.toSorted().join(" ")}` : "";
  yield `${path}: ${schema.type}${required}`;
  for (const value of schema.enum ?? []) yield `${path}: "${value}"`;
  if (schema.items) yield* schemaFacts(`${path}[]`, schema.items);
  for (const [name, field] of Object.entries(schema.properties ?? {})) yield* schemaFacts(`${path}.${name}`, field);
}

/** As a parent's model receives them. */
async function tools(world: World) {
  // The schema has `remote` only when workers are set up.
  world.settings({ remote: { address: "localhost", git: world.repo.root } });
  const { requests } = await world.pi([]);
  return (requests[0].body.tools as { function: { name: string; parameters: Schema } }[])
    .filter((tool) => tool.function.name.startsWith("belay_"))
    .flatMap(({ function: { name, parameters } }) => [...schemaFacts(`tool ${name}`, parameters)]);
}

async function slashCommands(world: World) {
  const pi = world.startRpc();
  await pi.request({ type: "prompt", message: "/belay help" });
  const { message } = await pi.event(({ method }) => method === "notify");
  return (message as string).split("\n").flatMap((usage) => {
    const optional = / \[([^\]]*)\]/g;
    const needed = `slash ${usage.replace(optional, "")}`;
    const choices = [...usage.matchAll(optional)].flatMap(([, part]) => part.split(" | "));
    return [needed, ...choices.map((choice) => `${needed} [${choice}]`)];
  });
}

function* commandFacts(path: string, command: Command): Generator<string> {
  const values = command.registeredArguments.map(({ required }) => (required ? "<value>" : "[value]"));
  // The command may end before each optional value.
  for (let count = 0; count <= values.length; count++)
    if (values[count] !== "<value>") yield [path, ...values.slice(0, count)].join(" ");
  for (const alias of command.aliases()) yield `${path}, also called ${alias}`;
  for (const { short, long, required, optional, mandatory } of command.options)
    for (const flag of [short, long].filter(Boolean))
      yield `${path} ${flag}${required ? " <value>" : optional ? " [value]" : ""}${mandatory ? ", required" : ""}`;
  for (const child of command.commands) yield* commandFacts(`${path} ${child.name()}`, child);
}

async function commands() {
  const parse = vi.spyOn(Command.prototype, "parseAsync").mockResolvedValue(new Command());
  await main([], PACKAGE);
  const [program] = parse.mock.contexts as Command[];
  parse.mockRestore();
  return [...commandFacts("cli belay", program)];
}

/** Types are spelled out down to their fields, so that renaming one inside Belay changes nothing here. */
function* typeFacts(checker: ts.TypeChecker, path: string, type: ts.Type, within: ts.Type[] = []): Generator<string> {
  const inner = (suffix: string, part: ts.Type) => typeFacts(checker, path + suffix, part, [...within, type]);
  const isOwn = ({ declarations }: ts.Symbol) =>
    !declarations?.some((declaration) => declaration.getSourceFile().fileName.includes("/node_modules/"));
  if (type.isUnion() && !(type.flags & ts.TypeFlags.Boolean)) {
    for (const member of type.types) if (!(member.flags & ts.TypeFlags.Undefined)) yield* inner("", member);
  } else if (checker.isArrayType(type)) {
    yield* inner("[]", checker.getTypeArguments(type as ts.TypeReference)[0]);
  } else if (type.getCallSignatures().length) {
    for (const signature of type.getCallSignatures())
      yield `${path}${checker.signatureToString(signature, undefined, ts.TypeFormatFlags.NoTruncation)}`;
  } else {
    const isRecord = type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection) && !within.includes(type);
    const fields = isRecord
      ? type.getProperties().filter((field) => isOwn(field) && !/^#|^prototype$/.test(field.name))
      : [];
    if (!fields.length) yield `${path}: ${checker.typeToString(type).replace(/^(true|false)$/, "boolean")}`;
    for (const field of fields)
      yield* inner(`.${field.name}${field.flags & ts.SymbolFlags.Optional ? "?" : ""}`, checker.getTypeOfSymbol(field));
  }
}

/** What people write in belay.json, and what `--json` prints. */
const SHAPES = [
  ["setting belay.json", "src/config/settings.ts", "SettingsFile"],
  ["json Run", "src/contract/run.ts", "Run"],
  ["json WorkflowRun", "src/contract/workflow.ts", "WorkflowRun"],
  ["json Schedule", "src/contract/schedule.ts", "Schedule"],
];

function* types() {
  const manifest = JSON.parse(readFileSync(join(PACKAGE, "package.json"), "utf8"));
  for (const name of Object.keys(manifest.bin)) yield `bin ${name}`;
  const entries = Object.entries<{ types?: string; default?: string }>(manifest.exports);
  for (const [path, entry] of entries) yield `export ${path}${entry.types && !entry.default ? ", types only" : ""}`;
  const modules = entries.flatMap(([path, { types }]) =>
    types ? [[path, types.replace("./dist/types", "src").replace(".d.ts", ".ts")]] : [],
  );
  const program = ts.createProgram(
    [...SHAPES, ...modules].map(([, file]) => join(PACKAGE, file)),
    { strict: true, types: ["node"], lib: ["lib.es2024.d.ts"], module: ts.ModuleKind.NodeNext },
  );
  const checker = program.getTypeChecker();
  const source = (file: string) => program.getSourceFile(join(PACKAGE, file));
  for (const [label, file, name] of SHAPES) {
    const declared = source(file).statements.find((node) => (node as ts.DeclarationStatement).name?.text === name);
    yield* typeFacts(checker, label, checker.getTypeAtLocation(declared));
  }
  for (const [path, file] of modules) {
    for (const exported of checker.getExportsOfModule(checker.getSymbolAtLocation(source(file)))) {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      if (symbol.flags & ts.SymbolFlags.Value)
        yield* typeFacts(checker, `export ${path} ${exported.name}`, checker.getTypeOfSymbol(symbol));
      if (symbol.flags & ts.SymbolFlags.Type)
        yield* typeFacts(checker, `export ${path} type ${exported.name}`, checker.getDeclaredTypeOfSymbol(symbol));
    }
  }
}

export async function surfaceOf(world: World): Promise<Set<string>> {
  return new Set([...(await tools(world)), ...(await slashCommands(world)), ...(await commands()), ...types()]);
}
