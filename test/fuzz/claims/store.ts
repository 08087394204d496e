import assert from "node:assert/strict";
import { appendFileSync, existsSync, globSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as fc from "fast-check";
import { Refusal } from "../../../src/contract/refusal.ts";
import { briefReports, fullReports } from "../../../src/reports/report.ts";
import { details, table } from "../../../src/reports/terminal.ts";
import { workflowList, workflowReport } from "../../../src/reports/workflow.ts";
import { runsOfProject } from "../../../src/runs/lookup.ts";
import { recentCalls, reportOf } from "../../../src/runs/report.ts";
import { scheduleList } from "../../../src/schedules/listing.ts";
import { Journal } from "../../../src/store/journal.ts";
import { ScheduleStore } from "../../../src/store/schedules.ts";
import { Store } from "../../../src/store/store.ts";
import { usageOf } from "../../../src/workflows/terms.ts";
import { assertClear, claim, orRefusal, put, scratch } from "../claim.ts";
import { mutated } from "../texts.ts";

/** Files that the real product wrote, by their paths in the state folder. */
const KEPT = fileURLToPath(new URL("../../stored/format-1/belay/", import.meta.url));
const kept = (pattern: string): string[] => globSync(pattern, { cwd: KEPT }).sort();
const original = (path: string): string => readFileSync(KEPT + path, "utf8");
const place = (path: string, text = original(path)): string =>
  put(scratch("belay", path), text.replaceAll("@ROOT@/repo", scratch()));

const idIn = (path: string): string => path.split(/[\\/.]/)[1];

let lastDamaged: string | undefined;

/** Writes `text` at `path`, among whole copies of the other files. */
function placeAmong(paths: string[], path: string, text: string): string {
  for (const other of paths) if (other === lastDamaged || !existsSync(scratch("belay", other))) place(other);
  lastDamaged = path;
  return place(path, text);
}

/** Fields that those files happen not to have. */
const RARE = "reason error interrupted question away guest output result remote last progress workflow".split(" ");
const oddValue = fc.oneof(
  fc.constantFrom(
    undefined,
    null,
    0,
    -1,
    1e308,
    "",
    "running",
    true,
    [],
    [null],
    [{}],
    {},
    { toString: 1 },
    { outcome: 1 },
  ),
  fc.jsonValue({ maxDepth: 2 }),
);

function placesIn(value: unknown): [object, string][] {
  if (typeof value !== "object" || !value) return [];
  return Object.entries(value).flatMap(([key, inner]) => [[value, key] as [object, string], ...placesIn(inner)]);
}

/** The file with slips in its text, or with another value in one field of one line. */
function damaged(path: string): fc.Arbitrary<string> {
  const changed = fc.tuple(fc.nat(999), oddValue).map(([at, value]) => {
    const lines = original(path)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const places = lines.flatMap((line) => [...placesIn(line), ...RARE.map((key) => [line, key])]);
    const [holder, key] = places[at % places.length];
    holder[key] = value;
    return lines.map((line) => JSON.stringify(line)).join("\n");
  });
  return fc.oneof({ arbitrary: changed, weight: 3 }, mutated(fc.constant(original(path))));
}

const damageTo = (paths: string[]) =>
  fc.constantFrom(...paths).chain((path) => fc.record({ path: fc.constant(path), text: damaged(path) }));

const RUN_FILES = kept("runs/*/{run.json,journal.jsonl}");
const WORKFLOW_FILES = kept("workflows/*/*");

const event = fc.record({
  kind: fc.constantFrom("started", "ended"),
  id: fc.constantFrom("a", "b", "c"),
  text: fc.oneof(fc.string({ unit: "binary" }), fc.constant('\n{"format":1,"start":"x","summary":""}\n')),
  /** How much of its line reached the disk before a crash. */
  tornAt: fc.option(fc.nat(200), { freq: 2 }),
});

export const claims = {
  "a torn journal loses only its torn lines": claim({
    inputs: fc.array(event),
    holds(events) {
      const [torn, whole, single] = ["torn", "whole", "single"].map((name) => put(scratch(name), ""));
      for (const { kind, id, text, tornAt } of events) {
        const add = (file: string) =>
          kind === "started"
            ? new Journal(file).started({ id, summary: text })
            : new Journal(file).ended(id, true, text);
        rmSync(single, { force: true });
        add(single);
        const line = readFileSync(single);
        appendFileSync(torn, line.subarray(0, tornAt === null ? undefined : tornAt % line.length));
        if (tornAt === null) add(whole);
      }
      const callsIn = (file: string) => new Journal(file).calls().map(({ at: _, ...call }) => call);
      const calls = callsIn(torn);
      assert.deepEqual(calls, callsIn(whole));
      assert.deepEqual(
        calls.map(({ summary }) => summary),
        events.flatMap(({ kind, text, tornAt }) => (kind === "started" && tornAt === null ? text : [])),
      );
    },
    runs: 150,
  }),

  "a damaged run costs only itself, and is shown or refused by name": claim({
    inputs: damageTo(RUN_FILES),
    async holds({ path, text }) {
      const file = placeAmong(RUN_FILES, path, text);
      const store = new Store(scratch());
      const reports = runsOfProject(store, scratch(), assertClear).map((record) => reportOf(store, record));
      const listing = table(reports.map(({ run }) => run));
      for (const id of store.ids()) assert.ok(id === idIn(path) || listing.includes(id));
      assert.doesNotMatch(listing + briefReports(reports) + fullReports(reports), /undefined|NaN|\[object/);

      const shown = await orRefusal(() =>
        details(reportOf(store, store.read(idIn(path))), recentCalls(store, idIn(path))),
      );
      if (shown instanceof Refusal) assert.ok(shown.message.includes(file));
      else assert.doesNotMatch(shown, /undefined|NaN|\[object/);
      // A journal only adds detail, so nothing but a newer format may close its run.
      if (shown instanceof Refusal && path.endsWith(".jsonl")) assert.match(shown.message, /newer pi-belay/);
    },
    runs: 300,
  }),

  "a damaged workflow is shown or refused": claim({
    inputs: damageTo(WORKFLOW_FILES),
    async holds({ path, text }) {
      placeAmong(WORKFLOW_FILES, path, text);
      const store = new Store(scratch());
      const { workflows } = store;
      const runs = workflows.all();
      const reports = await orRefusal(() =>
        runs.map((record) => workflowReport({ ...record, runs: [], usage: usageOf(store, record.id) })),
      );
      assert.doesNotMatch(workflowList({ workflows: [], runs }) + reports, /undefined|NaN|\[object/);
      for (const { id } of runs) assert.equal(id, idIn(path), "It would be written to another folder.");
      await orRefusal(() => {
        for (const [key, { run }] of workflows.steps(idIn(path)))
          assert.deepEqual([typeof key, typeof run], ["string", "string"]);
      });
    },
  }),

  "a damaged schedule is listed or named as a problem": claim({
    inputs: damageTo(kept("schedules/*.json")),
    holds({ path, text }) {
      const file = place(path, text);
      const schedules = new ScheduleStore(scratch());
      const problems: string[] = [];
      const listing = scheduleList(schedules, (problem) => problems.push(problem));
      assert.ok(problems.length ? problems[0].includes(file) : listing.startsWith(`Schedule ${idIn(path)}:`), listing);
      assert.doesNotMatch(listing, /undefined|NaN|\[object/);
      // Without its ceiling, it would fire with all the rights of whoever ticks.
      for (const { ceiling } of schedules.all()) assert.ok(ceiling.callable.every((tool) => typeof tool === "string"));
    },
  }),
};
