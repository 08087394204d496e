import { createRequire, enableCompileCache } from "node:module";
import type * as PiSdk from "@earendil-works/pi-coding-agent";
import { PI } from "../world.ts";

// The bundle that the `pi` program runs loads in a third of the time that the package's main entry takes.
enableCompileCache();
const requireAsPi = createRequire(PI);

/** Pi's real library. The fakes take its tools, transcripts and settings, and leave its sessions. */
export const piSdk: typeof PiSdk = requireAsPi("./index.js");
export const loadTui = () => requireAsPi("@earendil-works/pi-tui");
