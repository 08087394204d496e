import { rmSync } from "node:fs";
import type { World } from "./world.ts";

/** Makes Pi's own writes to the files that match `only` fail as on a full disk, between `fill` and `free`. */
export function fullDisk(world: World, only: RegExp) {
  const flags = world.folder("disk");
  world.extension(
    "full-disk",
    `if (fs.canFill) return;
     fs.canFill = true;
     for (const name of ["writeFileSync", "appendFileSync"]) {
       const real = fs[name];
       fs[name] = (file, ...rest) => {
         if (!${only}.test(String(file)) || !fs.existsSync(${JSON.stringify(flags.path("full"))})) return real(file, ...rest);
         throw Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC" });
       };
     }
     process.getBuiltinModule("node:module").syncBuiltinESMExports();`,
  );
  return { fill: () => flags.write("full", ""), free: () => rmSync(flags.path("full")) };
}
