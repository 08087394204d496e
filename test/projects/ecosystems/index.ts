import type { Ecosystem } from "../ecosystem.ts";
import { cargo } from "./cargo.ts";
import { cmake } from "./cmake.ts";
import { composer } from "./composer.ts";
import { go } from "./go.ts";
import { maven } from "./maven.ts";
import { npm } from "./npm.ts";
import { pipFlat, pipSrc } from "./pip.ts";
import { pnpm } from "./pnpm.ts";
import { uv } from "./uv.ts";

/** The slowest come first, so that the run does not end on one core. */
export const ECOSYSTEMS: Ecosystem[] = [maven, cmake, go, npm, pnpm, uv, pipSrc, pipFlat, cargo, composer];
