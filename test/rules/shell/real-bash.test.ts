// Real bash runs each line that the policy allows. Its PATH holds only stubs that log their arguments, and no line has
// a path that leads out of the temporary folder.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, inject, onTestFinished, test } from "vitest";
import { ruleOnCommand } from "../../../src/pi/child/scope-check.ts";
import type { Scope } from "../../../src/rules/rights/scope.ts";

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const LINES = (inject("exhaustive") ? 20_000 : 800) * Number(process.env.FUZZ_SCALE ?? 1);

const commands = fc.constantFrom(
  ...["vcs diff", "vcs diff a", "show", "show a", "show a b", "show", "vcs diff", "'show' \"a\"", "sh\\ow"],
  ...["other", "vcs push", "vcs p*", "vcs $WORD", "vcs {push,diff}", "$NAME", "eval other", "NAME=show", "show >made"],
);
/** `§` is a command line. Some of these run it, and some only look as if they did. */
const FRAMES = [
  ...["show $(§)", 'show "$(§)"', "show `§`", 'show "`§`"', "show <(§)", "show '$(§)'", "show \\$(§)", 'show "\\$(§)"'],
  ...["show '§'", 'show "§"', "show # §", "show a#§", "show $'§'", "show \"'$(§)'\"", "show {a,$(§)}", "show [$(§)]"],
  ...[
    "(§)",
    "{ §; }",
    "! §",
    "!(§)",
    "if §; then show; fi",
    "show $((§) )",
    "show $[§]",
    "show $\\\n(§)",
    "show \\\n§",
  ],
  ...["show <<E\n§\nE\n", "show <<E\n$(§)\nE\n", "show <<'E'\n$(§)\nE\n", "show <<-E\n\t`§`\n\tE\n", "show <<< $(§)"],
  ...["show <<E\nE\\\n\n§\nE\n", "show $(show <<E\nE)\n§\nE\n)", "show <<E; §\na\nE\n", "show <<E\n'$(§)'\nE\n"],
  ...["show $(show # )\n§)", "show `show '`; §; `'`", "show # \\\n§", "show <<E $(\n§\n)\nE\n", "show <<E\nE \n§\nE\n"],
  ...["show $\u007bX:-$(§)}", "show $\u007b §; }", "§ 2>&1", "§ >/dev/null", "show < $(§)"],
];
const JOINS = ["; ", " && ", " || ", " | ", " & ", "\n", " |& ", " "];
const NOISE = [..."'\"`\\$(){}[]<>|&;#\n\t *?!=-E", "\\\n", "$(", "<<E", "\nE\n", " other ", ";other;"];

const { line } = fc.letrec<{ line: string }>((tie) => ({
  line: fc.oneof(
    { maxDepth: 3 },
    commands,
    fc.tuple(fc.constantFrom(...FRAMES), tie("line")).map(([frame, inner]) => frame.split("§").join(inner)),
    fc.tuple(fc.constantFrom(...FRAMES), tie("line")).map(([frame, inner]) => frame.split("§").join(inner)),
    fc.tuple(tie("line"), fc.constantFrom(...JOINS), tie("line")).map((parts) => parts.join("")),
  ),
}));
const slips = fc.array(fc.tuple(fc.nat(1000), fc.nat(1), fc.constantFrom("", ...NOISE)), { maxLength: 3 });
const lines = fc.tuple(line, slips).map(([text, all]) =>
  all.reduce((before, [place, cut, noise]) => {
    const at = place % (before.length + 1);
    return before.slice(0, at) + noise + before.slice(at + cut);
  }, text),
);

function stubbedBash() {
  const root = mkdtempSync(join(tmpdir(), "belay-bash-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const [bin, cwd, log] = [join(root, "bin"), join(root, "work"), join(root, "log")];
  for (const folder of [bin, cwd]) mkdirSync(folder);
  writeFileSync(join(cwd, "push"), "");
  for (const name of ["vcs", "show", "other"]) {
    const script = `#!/bin/sh\nprintf '%s\\0' "${name} $1" >>"$LOG"\necho push\n`;
    writeFileSync(join(bin, name), script, { mode: 0o755 });
  }
  const bash = execFileSync("sh", ["-c", "command -v bash"], { encoding: "utf8" }).trim();
  const env = { PATH: bin, HOME: cwd, LOG: log, NAME: "other", WORD: "push" };
  return (text: string) => {
    writeFileSync(log, "");
    // The fourth pipe stays open until the last job in the background has ended.
    const { stderr } = spawnSync(bash, ["--norc", "-c", text], {
      cwd,
      env,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
      timeout: 10_000,
    });
    return {
      started: readFileSync(log, "utf8").split("\0").slice(0, -1),
      triedUnknown: String(stderr).includes("command not found"),
      files: readdirSync(cwd),
    };
  };
}

const SCOPES: [string, Scope, (started: string) => boolean][] = [
  ["grants", { allow: ["vcs diff:*", "show *"], otherwise: "deny" }, (one) => /^(vcs diff$|show )/.test(one)],
  ["denials", { deny: ["vcs push:*", "other *"], otherwise: "allow" }, (one) => !/^(vcs push$|other )/.test(one)],
];

test.for(SCOPES)(
  "in whatever a scope of %s allows, bash starts only matched commands",
  { timeout: 600_000 },
  async ([, scope, isMatched]) => {
    const run = stubbedBash();
    const allowed = [...new Set(await fc.sample(lines, { seed: SEED, numRuns: LINES }))]
      .filter((text) => !text.replaceAll(">/dev/null", "").includes("/"))
      .filter((text) => ruleOnCommand(text, [scope]).verdict === "allow");
    let starts = 0;
    const wrong = allowed.filter((text) => {
      const { started, triedUnknown, files } = run(text);
      starts += started.length;
      return !started.every(isMatched) || files.length > 1 || (triedUnknown && scope.otherwise === "deny");
    });
    expect(wrong).toEqual([]);
    expect(starts).toBeGreaterThan(LINES / 40);
    // The stubs do show a command that the policy would have denied.
    expect(run("show $(other a)").started).toEqual(["other a", "show push"]);
  },
);
