import ts from "typescript";

/** A small change to a source file: `text` takes the place of what lies from `start` to `end`. */
export interface Mutant {
  file: string;
  line: number;
  start: number;
  end: number;
  text: string;
  /** The change in words, for the report. */
  change: string;
}

/** An order comparison moves its boundary by one, which a test misses more easily than its opposite. */
const FLIPPED: Record<string, string> = {
  "===": "!==",
  "!==": "===",
  "<": "<=",
  "<=": "<",
  ">": ">=",
  ">=": ">",
  "&&": "||",
  "||": "&&",
};

function conditionOf(node: ts.Node): ts.Expression | undefined {
  if (ts.isIfStatement(node) || ts.isWhileStatement(node)) return node.expression;
  return ts.isConditionalExpression(node) ? node.condition : undefined;
}

/** Declarations stay, as does the call of a base class's constructor: without them, any test would fail. */
function canDrop(node: ts.Node): boolean {
  if (ts.isExpressionStatement(node)) return !node.getText().startsWith("super(");
  if (ts.isReturnStatement(node)) return ts.isIfStatement(node.parent);
  return ts.isThrowStatement(node) || ts.isBreakOrContinueStatement(node);
}

function excerpt(node: ts.Node): string {
  const text = node.getText().replace(/\s+/g, " ");
  return text.length > 90 ? `${text.slice(0, 90)}…` : text;
}

/** Every way to flip an operator, negate a condition or drop a statement in `source`. */
export function mutantsOf(file: string, source: string): Mutant[] {
  const tree = ts.createSourceFile(file, source, ts.ScriptTarget.Latest, true);
  const mutants: Mutant[] = [];
  const add = (node: ts.Node, text: string, change: string): void => {
    const start = node.getStart();
    mutants.push({
      file,
      line: tree.getLineAndCharacterOfPosition(start).line + 1,
      start,
      end: node.end,
      text,
      change,
    });
  };
  const visit = (node: ts.Node): void => {
    if (ts.isBinaryExpression(node)) {
      const operator = node.operatorToken.getText();
      const flipped = FLIPPED[operator];
      // The brackets keep the grouping, since && binds more tightly than ||.
      const text = `((${node.left.getText()}) ${flipped} (${node.right.getText()}))`;
      if (flipped)
        add(node, text, `${operator} to ${flipped} between ${excerpt(node.left)} and ${excerpt(node.right)}`);
    }
    const condition = conditionOf(node);
    // Flipping an equality already negates it.
    if (condition && !(ts.isBinaryExpression(condition) && /^[=!]==$/.test(condition.operatorToken.getText())))
      add(condition, `!(${condition.getText()})`, `negate ${excerpt(condition)}`);
    if (canDrop(node)) add(node, ";", `drop ${excerpt(node)}`);
    ts.forEachChild(node, visit);
  };
  visit(tree);
  return mutants;
}
