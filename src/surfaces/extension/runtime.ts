// All that loads on first use and holds state. It is one entry, so that it is built and loaded as one.
export { recordParentCall } from "./audit.ts";
export { serveCli } from "./cli-request.ts";
export { BelaySession } from "./session.ts";
