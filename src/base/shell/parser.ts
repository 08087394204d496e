import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** The parser of bash's syntax. It loads at the first call, since many sessions run no command. */
export const shellParser = (): typeof import("unbash") => require("unbash");
