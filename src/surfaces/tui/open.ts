import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Tui } from "../../pi/host.ts";
import { table } from "../../reports/terminal.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { reportOf } from "../../runs/lookup.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import type { Controls } from "./actions.ts";
import { workflowState } from "./list.ts";
import { leftByOthers, treeOf } from "./tree.ts";
import { FleetView } from "./view.ts";

function plainFleet(fleet: Fleet): string {
  const nodes = treeOf(fleet, leftByOthers(fleet));
  const runs = nodes.flatMap((node) => (node.kind === "run" ? reportOf(fleet.store, node.record).run : []));
  const workflows = nodes.flatMap((node) =>
    node.kind === "workflow" ? `Workflow ${node.record.name} (${node.id}): ${workflowState(node)}` : [],
  );
  return [runs.length ? table(runs) : "There are no runs.", ...workflows].join("\n");
}

/** Opens the fleet view and resolves when it is closed. Where there is no terminal, gives a table to `say`. */
export async function openFleet(
  ctx: ExtensionCommandContext,
  controls: Controls & { tui: Tui },
  say: (text: string) => void,
): Promise<void> {
  await recoverCrashed(controls.fleet.store);
  if (ctx.mode !== "tui") return say(plainFleet(controls.fleet));
  // Not an overlay, which would cover the dialogs that children's permission hooks open.
  await ctx.ui.custom<void>(
    (screen, theme, _keybindings, close) =>
      new FleetView(
        controls,
        { tui: controls.tui, theme },
        { rows: () => screen.terminal.rows, redraw: () => screen.requestRender(), close },
      ),
  );
}
