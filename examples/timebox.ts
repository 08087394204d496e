// `/timebox SECONDS TASK` gives a writer that long. If the time runs out, it asks you whether to go on.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { connect } from "pi-belay/api";

export default function timebox(pi: ExtensionAPI): void {
  pi.registerCommand("timebox", {
    description: "Give a task to a child for some seconds",
    async handler(text, ctx) {
      const [, seconds, task] = /^\s*([\d.]+)\s+(.+)$/s.exec(text) ?? [];
      if (!task) return ctx.ui.notify("Usage: /timebox SECONDS TASK", "error");
      const belay = connect(pi, ctx);
      const { id } = await belay.launch({ task, mode: "worktree", timeoutMs: Number(seconds) * 1000 });
      let run = await belay.watch(id, ({ status, call }) => ctx.ui.setStatus("timebox", call ?? status));
      ctx.ui.setStatus("timebox", undefined);

      for (;;) {
        if (run.status === "running" && run.question) {
          const message = (await ctx.ui.input(run.question)) || "Decide for yourself.";
          await belay.manage({ action: "steer", id, message });
        } else if (run.reason === "timeout" && (await ctx.ui.confirm("Time is up", "Its work is kept. Go on?"))) {
          await belay.manage({ action: "resume", id, message: "Go on.", timeoutMs: 600_000 });
        } else break;
        run = await belay.wait(id);
      }
      ctx.ui.notify(`${id} ${run.status}, changes ${run.changes.state}: ${run.answer}`, "info");
    },
  });
}
