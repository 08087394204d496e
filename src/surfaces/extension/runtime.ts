// All that loads on first use and holds state. It is one entry, so that it is built and loaded as one.

import type { Host } from "../../pi/host.ts";
import { piParent } from "../../pi/parent.ts";
import { warmUp } from "../../runs/service.ts";
import * as calls from "../tool/calls.ts";
import { namingProgram } from "../tool/program-note.ts";
import * as workflowCalls from "../tool/workflow-calls.ts";

export const prepare = (host: Host): Promise<void> => warmUp(piParent(host, true));
export const delegate = namingProgram(calls.delegate);
export const manage = namingProgram(calls.manage);
export const callWorkflow = namingProgram(workflowCalls.callWorkflow);
export { recordParentCall } from "./audit.ts";
export { serveCli } from "./cli-request.ts";
export { BelaySession } from "./session.ts";
