const OTHER_NAMES = new Map([
  ["glob", "find"],
  ["multiedit", "edit"],
  ["list", "ls"],
  ["webfetch", "fetch_content"],
  ["websearch", "web_search"],
]);

/**
 * A tool as any dialect writes it, in Pi's name for it. `scoped` marks a grant such as `Bash(git diff:*)`, which Belay
 * cannot hold to its scope.
 */
export function readToolName(written: string): { name: string; scoped: boolean } {
  const opening = written.indexOf("(");
  const bare = (opening < 0 ? written : written.slice(0, opening)).trim();
  const lower = bare.toLowerCase();
  // A server's name alone means all of its tools.
  const name = /^mcp__(?!.*(__|\*))/.test(lower) ? `${bare}__*` : (OTHER_NAMES.get(lower) ?? bare);
  return { name, scoped: opening >= 0 && !/^\(\*?\)$/.test(written.slice(opening).replace(/\s/g, "")) };
}

/** Without regard to case, and with `*` for any text. Pi writes the dashes of an MCP name as underscores. */
export function matchesTool(pattern: string, tool: string): boolean {
  const plain = (name: string): string => (/^mcp__/i.test(name) ? name.replaceAll("-", "_") : name).toLowerCase();
  const [first = "", ...parts] = plain(pattern).split("*");
  const name = plain(tool);
  const last = parts.pop();
  if (last === undefined) return name === first;
  let at = name.startsWith(first) ? first.length : -1;
  for (const part of parts) at = at < 0 || !name.includes(part, at) ? -1 : name.indexOf(part, at) + part.length;
  return at >= 0 && name.length - last.length >= at && name.endsWith(last);
}
