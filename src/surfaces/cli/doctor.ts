// `belay doctor`. Whatever can be checked without Pi is checked here, so that a broken Pi hides none of it.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { settingsFiles } from "../../config/settings.ts";
import { Refusal } from "../../contract/refusal.ts";
import { type Checkup, type Finding, findingOf, type VerifyTrial } from "../../contract/setup.ts";
import { checkRepositories } from "../../doctor/repositories.ts";
import { checkSandbox } from "../../exec/sandbox.ts";
import { jsonIn } from "../../guards/foreign-files.ts";
import { unreachableLimits } from "../../guards/unreachable-limits.ts";
import { belayOnPath, ownProgram } from "../../reports/command.ts";
import { findingList } from "../../reports/setup.ts";
import { quoted } from "../../text/plain.ts";
import { EXIT, printDone } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { agentDir, type Options } from "./subcommands.ts";

const OLDEST = { git: "2.39", Pi: "1.10" };

function version(subject: keyof typeof OLDEST, found: string | undefined): Finding {
  const oldest = OLDEST[subject];
  if (found && found.localeCompare(oldest, "en", { numeric: true }) >= 0)
    return { level: "ok", subject, message: found };
  const message = found ? `${found} is too old.` : "It is not on the PATH, or does not start.";
  return { level: "error", subject, message, fix: `Install ${subject} ${oldest} or later.` };
}

function versionOf(program: string): string | undefined {
  const { stdout } = spawnSync(program, ["--version"], { encoding: "utf8", timeout: 30_000 });
  return /\d+(\.\d+)+/.exec(stdout ?? "")?.[0];
}

/** Other programs have this name too, and so has another install of Belay. */
function command(packageRoot: string): Finding {
  const subject = "command";
  const found = belayOnPath();
  const { version } = jsonIn(join(packageRoot, "package.json"));
  const theirs = found && versionOf(found);
  if (found && theirs && String(version).startsWith(theirs)) return { level: "ok", subject, message: found };
  const message = found
    ? `The "belay" on the PATH, ${found}, is not pi-belay ${version}.`
    : '"belay" is not on the PATH. An alias works only in the shell that has it.';
  const fix = `Link it from an early folder of the PATH, as in: mkdir -p ~/.local/bin && ln -s ${ownProgram()} ~/.local/bin/belay`;
  return { level: "warning", subject, message, fix };
}

function sandbox(): Finding {
  try {
    checkSandbox();
    const message = process.platform === "darwin" ? "Seatbelt" : `bubblewrap ${versionOf("bwrap")}`;
    return { level: "ok", subject: "sandbox", message };
  } catch (error) {
    return findingOf("warning", "sandbox", error, 'Use mode "worktree".');
  }
}

async function settings(user: string, cwd: string, isTrusted: boolean): Promise<Finding[]> {
  const subject = "settings";
  // A launch stops at the first bad file. Here each is read apart from the others.
  const files = settingsFiles(user, cwd);
  const findings: Finding[] = [];
  for (const { file, read } of Object.values(files)) {
    if (!existsSync(file)) continue;
    if (file === files.project.file && !isTrusted) {
      const message = `${file} is not read, since Pi does not trust this project.`;
      findings.push({ level: "warning", subject, message, fix: "Start Pi here, and trust the project." });
      continue;
    }
    try {
      await read();
      findings.push({ level: "ok", subject, message: file });
    } catch (error) {
      findings.push(findingOf("error", subject, error, "Mend it or remove the file."));
    }
  }
  return findings.length ? findings : [{ level: "ok", subject, message: "no files, so the defaults apply" }];
}

function otherLaunchers(): Finding[] {
  return unreachableLimits({ agentDir: agentDir(), cwd: process.cwd() }).map(({ file, message, fix }) => ({
    level: "warning",
    subject: "launchers",
    message: `${file}: ${message}`,
    fix,
  }));
}

async function pi(packageRoot: string): Promise<Omit<Checkup, "version">> {
  try {
    const checkup = await inPi(packageRoot, { inspect: "setup" });
    return { ...checkup, findings: [version("Pi", checkup.version), ...checkup.findings] };
  } catch (error) {
    const finding = findingOf("error", "Pi", error, 'Check that "pi -p hello" works.');
    const message = `${finding.message} So agents, extensions and policy entries were not checked.`;
    return { isTrusted: true, findings: [{ ...finding, message }] };
  }
}

/** The command may write there, which a check-up must not do unasked. */
async function consents(command: string): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  const terminal = createInterface({ input: process.stdin });
  process.stderr.write(`Run ${quoted(command)} in the checkout too, to compare? It may change files there. [y/N] `);
  for await (const answer of terminal) {
    terminal.close();
    return /^y(es)?$/i.test(answer.trim());
  }
  return false;
}

async function trialOf({ verify, checkout, approve }: Options): Promise<VerifyTrial | undefined> {
  if (verify === undefined && !checkout && !approve) return undefined;
  const command = verify?.trim();
  if (!command) throw new Refusal('There is no command to try. Name one, as in: belay doctor --verify "npm test"');
  return { command, inCheckout: Boolean(checkout) || (await consents(command)), approve: Boolean(approve) };
}

const tried = (packageRoot: string, trial: VerifyTrial): Promise<Finding[]> =>
  inPi(packageRoot, { trial }).catch((error: unknown) => [
    findingOf("error", "verify", error, "Try again once nothing stands in its way."),
  ]);

export async function doctor(packageRoot: string, options: Options): Promise<number> {
  const trial = await trialOf(options);
  const checkup = await pi(packageRoot);
  const findings: Finding[] = [
    // The binary has refused an older one already.
    { level: "ok", subject: "Node", message: process.versions.node },
    version("git", versionOf("git")),
    command(packageRoot),
    sandbox(),
    ...checkup.findings,
    ...(await settings(agentDir(), process.cwd(), checkup.isTrusted)),
    ...(await checkRepositories(agentDir(), process.cwd())),
    // Belay reads the same agent files, and there a limit only pauses.
    ...(checkup.hasSubagents === false ? [] : otherLaunchers()),
    ...(trial ? await tried(packageRoot, trial) : []),
  ];
  const ok = findings.every(({ level }) => level !== "error");
  printDone(Boolean(options.json), { ok, findings }, findingList(findings));
  return ok ? EXIT.done : EXIT.failed;
}
