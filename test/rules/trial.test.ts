import { expect, test } from "vitest";
import { explainTrial } from "../../src/rules/evidence/trial.ts";

const view = { kind: "mount", root: "/home/a/.pi/w/app", secrets: [] } as const;
const passed = { ok: true, detail: "passed.", view };
const failed = { ...passed, ok: false, detail: `\`make\` failed: ${"noise ".repeat(500)}the error` };

test.for([
  ["it fails in the checkout too", { worktree: failed, checkout: failed }, []],
  ["a hook blocked it", { worktree: { ...failed, blocked: true }, sandbox: { ...failed, blocked: true } }, []],
  ["it passes everywhere", { worktree: passed, sandbox: passed, checkout: passed }, []],
  ["only the view has a dot folder", { worktree: failed, checkout: passed }, ["workspaceDir", "workspaceView"]],
  ["the checkout has that folder too", { worktree: failed, project: "/home/a/.pi/app" }, ["workspaceView"]],
  ["a host was refused", { worktree: passed, sandbox: { ...failed, refusedHosts: ["a.test"] } }, ["sandbox.network"]],
  ["the sandbox's network is open", { worktree: passed, sandbox: failed, hasNetwork: true }, ["sandbox.env"]],
] as const)("the causes that are named where %s", ([, trial, ways]) => {
  const findings = explainTrial({ project: "/home/a/app", hasNetwork: false, ...trial });

  expect(findings.filter(({ subject }) => subject === "cause")).toMatchObject(
    ways.map((way) => ({ fix: expect.stringContaining(way) })),
  );
  for (const { message } of findings.filter(({ level }) => level === "error"))
    expect(message).toMatch(/^.{0,50}`make` failed.{0,700}the error$/);
});

test.for([
  ["only in the checkout", { worktree: passed, checkout: failed }, ["what only the checkout has"]],
  ["everywhere", { worktree: failed, checkout: failed }, ["mend the command", "mend the command"]],
  ["only in the sandbox", { worktree: passed, sandbox: failed }, ["likely causes"]],
] as const)("the advice for a command that fails %s", ([, trial, fixes]) => {
  // An outcome is told from the others by its identity.
  const outcomes = Object.fromEntries(Object.entries(trial).map(([place, outcome]) => [place, { ...outcome }]));
  const findings = explainTrial({ project: "/home/a/app", hasNetwork: false, ...outcomes });

  expect(findings.filter(({ level }) => level === "error")).toMatchObject(
    fixes.map((fix) => ({ fix: expect.stringContaining(fix) })),
  );
});
