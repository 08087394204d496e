import { readEntries } from "../audit/log.ts";
import { auditReport } from "../audit/report.ts";
import { projectOf } from "../changes/paths.ts";
import { realTarget } from "../store/paths.ts";
import type { Commands } from "./commands.ts";
import { EXIT, print, printJson } from "./output.ts";

export function audit({ store, json }: Commands, all: boolean): number {
  const entries = readEntries(store.agentDir, all ? undefined : projectOf(realTarget(process.cwd())));
  if (json) printJson(entries);
  else print(auditReport(entries, all));
  return EXIT.done;
}
