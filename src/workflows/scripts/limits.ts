export const COMPUTING_MS = 30_000;
export const MEMORY_MB = 64;
export const MOST_CHILDREN = 200;
export const MOST_SOURCE_CHARACTERS = 100_000;

// Calls and results are handled on Pi's own thread, so these keep a script from filling that.
export const MOST_CALLS = 10_000;
export const MOST_VALUE_CHARACTERS = 1_000_000;
