// A step is a call of node:fs that changes something. As a preload, this kills its process before step KILL_AT_STEP,
// counting only those under STEPS_UNDER if that is set.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const CALLS = "writeFile appendFile copyFile rename link symlink unlink rm rmdir mkdir chmod".split(" ");

/** Calls `before(step, call, args)` ahead of each step, and returns the way to stop. Its own calls are no steps. */
export function onEachStep(before, under = "") {
  const real = Object.fromEntries(CALLS.map((call) => [`${call}Sync`, fs[`${call}Sync`]]));
  let step = 0;
  let inside = false;
  for (const call of CALLS) {
    fs[`${call}Sync`] = (...args) => {
      if (inside) return real[`${call}Sync`](...args);
      inside = true;
      try {
        if (String(args[["symlink", "link", "copyFile"].includes(call) ? 1 : 0]).startsWith(under))
          before(++step, call, args);
        return real[`${call}Sync`](...args);
      } finally {
        inside = false;
      }
    };
  }
  syncBuiltinESMExports();
  return () => {
    Object.assign(fs, real);
    syncBuiltinESMExports();
  };
}

const { KILL_AT_STEP, STEPS_UNDER } = process.env;
if (KILL_AT_STEP)
  onEachStep((step) => step === Number(KILL_AT_STEP) && process.kill(process.pid, "SIGKILL"), STEPS_UNDER);
