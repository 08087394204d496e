import type { Command } from "commander";

const EXAMPLES: Record<string, readonly string[]> = {
  belay: [
    "belay demo",
    'belay run "Fix the failing test" --mode worktree --timeout 10m',
    'belay run "Port the tests" --agent builder --wait-for-quota 8h --max-cost 10 --detach',
    "belay status",
    "belay diff last",
    "belay undo last",
  ],
  run: [
    'belay run "Where are sessions stored?" --agent scout',
    'belay run "Fix the failing test" --mode worktree --verify "npm test"',
    "belay run - --name plan < plan.md",
    'belay run "List the TODO comments" --agent scout > todo.txt',
  ],
  resume: ["belay resume last", "belay resume --all --model haiku", 'belay resume last "Add a test too" --timeout 20m'],
  status: ["belay status", "belay status --since 12h --json"],
  ls: ["belay ls --status paused,held", "belay ls --since 7d --agent builder"],
  show: ["belay show last", "belay show last --follow", "belay show last --html transcript.html"],
  diff: ["belay diff last", "belay diff last > changes.patch", "belay diff last --step 3"],
  log: ["belay log last", "belay log last --json"],
  retry: [
    'belay retry last --from 4 "Leave the tests as they are"',
    "belay retry last --from 1 --model opus --no-apply",
  ],
  apply: ["belay apply last", "belay apply last --markers", "belay apply last -- src/cart.js"],
  commit: ["belay commit last", "belay commit api ui docs --branch basket"],
  shell: ["belay shell last", "belay shell last -- npm test", "belay shell last --json -- 'git status | head'"],
  doctor: ["belay doctor", 'belay doctor --verify "npm test"', 'belay doctor --verify "npm test" --checkout'],
  agents: ["belay agents", "belay agents scout"],
  workflow: ["belay workflow ls", "belay workflow run review", "belay workflow resume last"],
  schedule: ['belay schedule add "List the TODO comments" --agent scout --cron "0 9 * * 1-5"', "belay schedule ls"],
};

export function addExamples(belay: Command): void {
  for (const command of [belay, ...belay.commands]) {
    const lines = EXAMPLES[command.name()];
    if (lines) command.addHelpText("after", ["\nExamples:", ...lines].join("\n  "));
  }
}
