import type { World } from "./world.ts";

/**
 * Runs `code` before each of Pi's own writes to a file that matches `only`.
 * In scope are `file`, `data`, `real` and `noSpace`.
 */
export function beforeWrites(world: World, only: RegExp, code: string) {
  world.extension(
    "before-writes",
    `if (fs.isWatched) return;
     fs.isWatched = true;
     const noSpace = () => Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC" });
     for (const name of ["writeFileSync", "appendFileSync"]) {
       const real = fs[name];
       fs[name] = (file, data, ...rest) => {
         if (${only}.test(String(file))) { ${code} }
         return real(file, data, ...rest);
       };
     }
     process.getBuiltinModule("node:module").syncBuiltinESMExports();`,
  );
}
