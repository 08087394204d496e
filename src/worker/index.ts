// One entry for both sides, so that the code which they share with local runs is built as one file.
export { dispatcher } from "../drivers/remote/relay.ts";
export { serveQueue } from "./worker.ts";
