// All that loads on first use and holds state. It is one entry, so that it is built and loaded as one.

export { checkPi } from "../../pi/rehearsal.ts";

import * as calls from "../tool/calls.ts";
import { namingProgram } from "../tool/program-note.ts";
import * as workflowCalls from "../tool/workflow-calls.ts";

export const delegate = namingProgram(calls.delegate);
export const manage = namingProgram(calls.manage);
export const callWorkflow = namingProgram(workflowCalls.callWorkflow);
export { recordParentCall } from "./audit.ts";
export { serveCli } from "./cli-request.ts";
export { BelaySession } from "./session.ts";
