// The subcommands of `/belay` that act on runs. They speak to the user, so none counts as a report to the parent.

import { parseArgs } from "node:util";
import { searchAgents } from "../../agents/search.ts";
import type { ResumeFields } from "../../contract/cli.ts";
import { stepNumber, type Verb, type VerbName } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { ANSWER_LIMIT, hasUnappliedWork, isActive, isIsolated } from "../../contract/run.ts";
import { optionalTime } from "../../contract/values.ts";
import { chooseRuns } from "../../reports/listing.ts";
import { overviewText } from "../../reports/overview.ts";
import { stepsText, unchangedText } from "../../reports/steps.ts";
import { details, summary, table } from "../../reports/terminal.ts";
import { checkHasView, noSignal, type Result, type RunHandle, type Runs, suits } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { attempt, clip, counted, listed, oneLine } from "../../text/plain.ts";
import { resumeAll } from "../../workflows/resume-all.ts";
import { oweWhenOver } from "../tool/workflow-calls.ts";
import { stepHint } from "./step-hint.ts";
import type { Started } from "./subcommand.ts";
import { type SlashContext, type Subcommand, splitWord } from "./subcommand.ts";

const MOST_OUTPUT = 8000;
const MOST_DIFF_BYTES = 48_000;

/** How `/belay` spells a verb, and what it says of it. */
interface Spelling {
  /** Its first word is the subcommand. */
  usage: string;
  /** What may follow the id. Without it, nothing. */
  takes?: RegExp;
  fields?(rest: string): Partial<Verb>;
  /** False keeps the verb from being done. */
  consents?(record: RunRecord, context: SlashContext): Promise<boolean>;
  /** Said before the run's id, when all that is left is to wait. */
  begun?: string;
  /** Without it, the verb's own message. */
  text?(result: Result, runs: Runs, verb: Verb): string;
}

/** Says how a run ends. */
export function whenSettled(run: RunHandle, { runs, say }: SlashContext): Started {
  return { goesOn: true, ended: run.settled.then(() => say(summary(runs.report(run.record), "slash"))) };
}

async function consentsToDiscard(record: RunRecord, { confirm, say }: SlashContext): Promise<boolean> {
  const what = `${oneLine(record.name, 60)} (${record.id}): ${counted(record.changes.files.length, "file")}`;
  if (!hasUnappliedWork(record) || (await confirm("Discard these changes?", what))) return true;
  say("Nothing was discarded.");
  return false;
}

/** Words, of which one in quotes may hold spaces. */
const wordsOf = (text: string): string[] =>
  [...text.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(([word, double, single]) => double ?? single ?? word);

const asMessage = (message: string): Partial<Verb> => ({ message: message || undefined });

function resumeFields(rest: string): ResumeFields {
  const [option = "", model] = /^--model(?:[\s=]+(\S+))?\s*/.exec(rest) ?? [];
  if (option && !model) throw new Refusal("--model needs the name of a model.");
  return { model, message: rest.slice(option.length) || undefined };
}

/** Options may come before the message or after it. Inside it they are words like any other. */
function retryFields(rest: string): Partial<Verb> {
  const option = String.raw`(?:--(?:from|model)[\s=]+[^\s-]\S*|--from[\s=]+-\d+|--no-apply)(?=\s|$)`;
  const parts = new RegExp(String.raw`^((?:${option}\s*)*)(.*?)((?:\s${option})*)$`, "s");
  const [, first = "", message = "", last = ""] = parts.exec(rest) ?? [];
  if (message.startsWith("--")) throw new Refusal(`Usage: /belay ${SPELLINGS.retry.usage}`);
  const typed = `${first} ${last}`;
  const [from, model] = ["from", "model"].map((name) => new RegExp(`--${name}[\\s=]+(\\S+)`).exec(typed)?.[1]);
  const step = from === undefined ? undefined : stepNumber(from, "--from");
  return { step, model, apply: !typed.includes("--no-apply"), ...asMessage(message.trim()) };
}

/** The options that `parseArgs` finds in what was typed, which holds nothing else. */
function optionsIn(typed: string, names: readonly string[], usage: string): Record<string, string | undefined> {
  const options = Object.fromEntries(names.map((name) => [name, { type: "string" } as const]));
  const values = attempt(() => parseArgs({ args: wordsOf(typed), options }).values);
  if (!values) throw new Refusal(`Usage: /belay ${usage}`);
  return values;
}

const SPELLINGS: Record<VerbName, Spelling> = {
  status: {
    usage: "show ID",
    text({ record }, runs) {
      const report = runs.report(record);
      return `${details(report, runs.recentCalls(record.id), "slash")}\n\n${report.run.answer}`.trimEnd();
    },
  },
  diff: {
    usage: "diff ID [--step STEP]",
    takes: /^(--step[\s=]+\S+)?$/,
    fields: (rest) => (rest ? { step: stepNumber(rest.replace(/^--step[\s=]+/, ""), "--step") } : {}),
    text({ record: { id }, patch }, _runs, { step }) {
      if (!patch?.length) return unchangedText(id, step);
      const cut =
        patch.length > MOST_DIFF_BYTES
          ? `\nCut. "belay diff ${id}${step ? ` --step ${step}` : ""}" prints all of it.`
          : "";
      return patch.toString("utf8", 0, MOST_DIFF_BYTES) + cut;
    },
  },
  wait: { usage: "wait ID", begun: "Waiting for", text: ({ record }, runs) => summary(runs.report(record), "slash") },
  pause: { usage: "pause ID", begun: "Pausing" },
  steer: { usage: "steer ID MESSAGE", takes: /./, fields: asMessage },
  resume: { usage: "resume ID [--model MODEL] [MESSAGE]", takes: /^/, fields: resumeFields, begun: "Resumed" },
  ask: { usage: "ask ID QUESTION", takes: /./, fields: asMessage, text: ({ message }) => clip(message, ANSWER_LIMIT) },
  stop: { usage: "stop ID" },
  apply: {
    usage: "apply ID [--markers | -- PATH…]",
    takes: /^(--markers|--\s+\S.*)?$/s,
    fields: (rest) => (/^--\s/.test(rest) ? { paths: wordsOf(rest).slice(1) } : { markers: Boolean(rest) }),
  },
  undo: {
    usage: "undo ID [--all | --last]",
    takes: /^(--all|--last)?$/,
    fields: (flag) => ({ all: flag === "--all", last: flag === "--last" }),
  },
  discard: { usage: "discard ID", consents: consentsToDiscard },
  log: {
    usage: "log ID",
    text: ({ record, steps = [], message }) => [message, stepsText(record.id, steps)].filter(Boolean).join("\n"),
  },
  retry: {
    usage: "retry ID --from STEP [--model MODEL] [--no-apply] [MESSAGE]",
    takes: /^--/,
    fields: retryFields,
    begun: "Retrying as",
  },
};

function subcommandOf(action: VerbName, { usage, takes = /^$/, fields, consents, begun, text }: Spelling): Subcommand {
  return {
    usage,
    fits: (record) => suits(action, record),
    async run(typed, context) {
      const { runs, signal, say } = context;
      const [reference, rest] = splitWord(typed.trim());
      if (!reference || !takes.test(rest)) throw new Refusal(`Usage: /belay ${usage}`);
      // These two also take a workflow's id.
      const record = action === "diff" || action === "undo" ? undefined : runs.find(reference);
      if (record && consents && !(await consents(record, context))) return undefined;
      if (action === "apply" && record?.plan.verify && suits(action, record))
        say(`Applying ${record.id}, which may have to pass its "verify" again. "/belay cancel" cancels that.`);
      const verb: Verb = { action, ...fields?.(rest), surface: "slash" };
      const { run, done } = await runs.begin(record?.id ?? reference, verb, { signal });
      const tell = (result: Result): undefined => {
        const said = text?.(result, runs, verb) ?? result.message;
        if (!result.ok) throw new Refusal(said);
        say(said);
      };
      if (!run) return tell(await done);
      if (begun) say(`${begun} ${run.record.id}.${action === "resume" ? stepHint(runs, run.record) : ""}`);
      return text ? { ended: done.then(tell) } : whenSettled(run, context);
    },
  };
}

const verbs = (Object.entries(SPELLINGS) as [VerbName, Spelling][]).map(([action, spelling]) => [
  splitWord(spelling.usage)[0],
  subcommandOf(action, spelling),
]);

const { show, resume }: Record<"show" | "resume", Subcommand> = Object.fromEntries(verbs);

export const RUN_COMMANDS: Record<string, Subcommand> = {
  status: {
    usage: "status [--since TIME]",
    async run(rest, context) {
      if (/^\s*[^\s-]/.test(rest)) return show.run(rest, context);
      const { since } = optionsIn(rest, ["since"], this.usage);
      await context.runs.recover();
      const overview = context.runs.overview(optionalTime(since, "--since"));
      return void context.say(overviewText(overview, "slash", `in the last ${since ?? "day"}`));
    },
  },
  ls: {
    usage: "ls [--limit COUNT] [--status LIST] [--agent NAME] [--since TIME]",
    async run(rest, { runs, say }) {
      const options = optionsIn(rest, ["limit", "status", "agent", "since"], this.usage);
      await runs.recover();
      const { records, stranded } = runs.listing();
      const { shown, older } = chooseRuns(records, options, false);
      const more = older ? `\n"/belay ls --limit 0" also shows ${counted(older, "older run")}.` : "";
      const none = records.length ? "No run matches." : "This project has no runs.";
      const list = shown.length ? table(shown.map((record) => runs.report(record).run)) + more : none;
      say([list, stranded].filter(Boolean).join("\n"));
    },
  },
  ...Object.fromEntries(verbs),
  resume: {
    ...resume,
    usage: "resume (ID | --all) [--model MODEL] [MESSAGE]",
    async run(typed, context) {
      const [first, rest] = splitWord(typed.trim());
      if (first !== "--all") return resume.run(typed, context);
      const { started, workflows, refusals } = await resumeAll(context.runs, resumeFields(rest), {
        signal: noSignal(),
      });
      const ids = [...started, ...workflows].map(({ record }) => record.id);
      if (refusals.length) context.fail(refusals.join("\n"));
      context.say(`Resumed ${listed(ids, 20)}.`);
      const ended = [
        ...started.map((run) => whenSettled(run, context).ended),
        ...workflows.map((execution) => oweWhenOver(context, execution, false)),
      ];
      return { goesOn: true, ended: Promise.all(ended) };
    },
  },
  commit: {
    usage: "commit ID… [--branch NAME] [--message TEXT]",
    fits: (record) => !isActive(record) && !["none", "discarded"].includes(record.changes.state),
    async run(typed, { runs, signal, say }) {
      const options = { branch: { type: "string" }, message: { type: "string" } } as const;
      const read = attempt(() => parseArgs({ args: wordsOf(typed), options, allowPositionals: true }));
      if (!read?.positionals.length) throw new Refusal(`Usage: /belay ${this.usage}. Put quotes around the text.`);
      say((await runs.commit({ runs: read.positionals, ...read.values, surface: "slash" }, { signal })).text);
    },
  },
  shell: {
    usage: "shell ID COMMAND",
    fits: (record) => isIsolated(record.plan.mode) && !isActive(record),
    async run(typed, { runs, signal, say }) {
      const [reference, line] = splitWord(typed.trim());
      if (!line) throw new Refusal(`Usage: /belay ${this.usage}`);
      await runs.recover();
      const record = runs.find(reference);
      checkHasView(record);
      say(`Running it in the view of ${record.id}.`);
      const request = { command: line.replace(/^--\s+/, ""), isTimed: true };
      const ended = runs.shell(record.id, request, { signal }).then(({ code, output, hasChanged, report }) => {
        const lines = [
          output.slice(-MOST_OUTPUT).trimEnd(),
          `Exit code ${code}.`,
          hasChanged && summary(report, "slash"),
        ];
        say(lines.filter(Boolean).join("\n"));
      });
      return { ended };
    },
  },
  agents: {
    usage: "agents [WORDS]",
    run: async (words, { runs, say }) => void say(searchAgents(await runs.agents(), words)),
  },
};
