// Reads a shell command well enough to report on it: in one pass, expanding nothing, and accepting any text.

export interface ShellCommand {
  words: string[];
  redirects: { operator: string; target: string }[];
  /** Its here-documents and here-strings. */
  input: string[];
}

export interface Pipeline {
  commands: ShellCommand[];
  /** The command that takes its output, through `$(…)`, `<(…)` or backticks. */
  within?: ShellCommand;
}

interface Frame {
  pipeline: Pipeline;
  command: ShellCommand;
  closer?: string;
  word?: string;
  /** The redirection that the next word belongs to. */
  operator?: string;
  inQuotes?: boolean;
}

const TOKEN = /[^\s"'`\\$<>|&;()]+|'[^']*'?|\\.|[$<>]\(|<<<|<<-?|&>>?|>[>&|]?|<&?|\|[|&]?|[ \t]+|./sy;
const QUOTED_TOKEN = /[^"`\\$]+|\\["`\\$\n]|\$\(|./sy;

/** The call waits for the report. A here-document or a plain quoted text is a few tokens, however long. */
const MOST_TOKENS = 40_000;

const newCommand = (): ShellCommand => ({ words: [], redirects: [], input: [] });
const newFrame = (within?: ShellCommand, closer?: string): Frame => ({
  pipeline: { commands: [], within },
  command: newCommand(),
  closer,
});

export function pipelinesOf(text: string): Pipeline[] {
  const pipelines: Pipeline[] = [];
  const outer: Frame[] = [];
  const documents: { end: string; command: ShellCommand }[] = [];
  let frame = newFrame();
  let at = 0;

  const add = (part: string): void => {
    frame.word = (frame.word ?? "") + part;
  };
  const endWord = (): void => {
    const { word, operator, command } = frame;
    if (word === undefined) return;
    if (!operator) command.words.push(word);
    else if (operator === "<<<") command.input.push(word);
    else if (operator.startsWith("<<")) documents.push({ end: word, command });
    else command.redirects.push({ operator, target: word });
    frame.word = frame.operator = undefined;
  };
  const endCommand = (): void => {
    endWord();
    if (!frame.command.words.length && !frame.command.redirects.length) return;
    frame.pipeline.commands.push(frame.command);
    frame.command = newCommand();
  };
  const endPipeline = (): void => {
    endCommand();
    if (!frame.pipeline.commands.length) return;
    pipelines.push(frame.pipeline);
    frame.pipeline = { commands: [], within: frame.pipeline.within };
  };
  const endFrame = (): void => {
    endPipeline();
    frame = outer.pop() ?? frame;
  };
  const restOfLine = (): string => {
    const end = text.indexOf("\n", at);
    const line = text.slice(at, end < 0 ? undefined : end);
    at += line.length;
    return line;
  };
  const readDocuments = (): void => {
    for (const { end, command } of documents.splice(0)) {
      const start = at;
      while (at < text.length && restOfLine().trim() !== end) at++;
      command.input.push(text.slice(start, at++));
    }
  };

  for (let tokens = 0; at < text.length && tokens < MOST_TOKENS; tokens++) {
    const pattern = frame.inQuotes ? QUOTED_TOKEN : TOKEN;
    pattern.lastIndex = at;
    const token = pattern.exec(text)?.[0] ?? text.slice(at);
    const first = token.charAt(0);
    at += token.length;
    if (token === '"') {
      frame.inQuotes = !frame.inQuotes;
      add("");
    } else if (first === "\\" && token.length > 1) {
      if (token !== "\\\n") add(token.slice(1));
    } else if (token === frame.closer && !frame.inQuotes) endFrame();
    else if (token === "`" || token === "$(" || (!frame.inQuotes && (token === "<(" || token === ">("))) {
      add("$(…)");
      outer.push(frame);
      frame = newFrame(frame.command, token === "`" ? "`" : ")");
    } else if (frame.inQuotes) add(token);
    else if (first === "'") add(token.slice(1).replace(/'$/, ""));
    else if (first === "#" && frame.word === undefined) restOfLine();
    else if (token === "|" || token === "|&") endCommand();
    else if (first === "<" || first === ">" || token.startsWith("&>")) {
      // The 2 of `2>` is not an argument.
      if (frame.word?.length === 1 && /\d/.test(frame.word)) frame.word = undefined;
      endWord();
      frame.operator = token;
    } else if (token === "\n") {
      endWord();
      // A line that ends in a pipe goes on.
      if (frame.command.words.length || frame.command.redirects.length) endPipeline();
      readDocuments();
    } else if ("|&;()".includes(first)) endPipeline();
    else if (/\s/.test(first)) endWord();
    else add(token);
  }
  // Half a word could be half a secret, which no pattern would know.
  if (at < text.length) frame.word = undefined;
  while (outer.length) endFrame();
  endPipeline();
  return pipelines;
}
