// The commands that show what children may do, and what was asked for.
import type { Command } from "commander";
import { auditReport, readEntries } from "../../audit/log.ts";
import { projectAround } from "../../git/paths.ts";
import { agentDetails, agentTable } from "../../reports/setup.ts";
import { printDone } from "./output.ts";
import { inPi } from "./pi-process.ts";
import type { Add, Handler } from "./subcommands.ts";

const agents: Handler = async ({ packageRoot, json }, [name]) => {
  const listing = await inPi(packageRoot, { inspect: "agents", name });
  return printDone(json, listing, name === undefined ? agentTable(listing) : agentDetails(listing));
};

const audit: Handler = ({ store, json }, _args, { all }) => {
  const entries = readEntries(store.agentDir, all ? undefined : projectAround(process.cwd()));
  return printDone(json, entries, auditReport(entries, Boolean(all)));
};

export function addRightsCommands(belay: Command, add: Add): void {
  add(belay, "agents", "list the agents, or show why one keeps or loses each tool", agents).argument(
    "[name]",
    "an agent's name",
  );
  add(belay, "audit", "list the risky calls that were asked for in this project", audit).option(
    "--all",
    "in every project",
  );
}
