// All that loads on first use and holds state. It is one entry, so that it is built and loaded as one.

export { checkPi } from "../../pi/rehearsal.ts";
export { delegate, manage } from "../tool/calls.ts";
export { callWorkflow } from "../tool/workflow-calls.ts";
export { recordParentCall } from "./audit.ts";
export { serveCli } from "./cli-request.ts";
export { BelaySession } from "./session.ts";
