import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Tui } from "../../pi/host.ts";
import { table } from "../../reports/terminal.ts";
import type { Runs } from "../../runs/service.ts";
import type { Controls } from "./actions.ts";
import { workflowState } from "./list.ts";
import { leftByOthers, treeOf } from "./tree.ts";
import { LiveView } from "./view.ts";

function plainList(service: Runs): string {
  const nodes = treeOf(service, leftByOthers(service));
  const runs = nodes.flatMap((node) => (node.kind === "run" ? service.report(node.record).run : []));
  const workflows = nodes.flatMap((node) =>
    node.kind === "workflow" ? `Workflow ${node.record.name} (${node.id}): ${workflowState(node)}` : [],
  );
  return [runs.length ? table(runs) : "There are no runs.", ...workflows].join("\n");
}

/** Opens the live view and resolves when it is closed. Where there is no terminal, gives a table to `say`. */
export async function openLiveView(
  ctx: ExtensionCommandContext,
  controls: Controls & { tui: Tui },
  say: (text: string) => void,
): Promise<void> {
  await controls.runs.recover();
  if (ctx.mode !== "tui") return say(plainList(controls.runs));
  // Not an overlay, which would cover the dialogs that children's permission hooks open.
  await ctx.ui.custom<void>(
    (screen, theme, _keybindings, close) =>
      new LiveView(
        controls,
        { tui: controls.tui, theme },
        { rows: () => screen.terminal.rows, redraw: () => screen.requestRender(), close },
      ),
  );
}
