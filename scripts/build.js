import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const esbuild = await import("esbuild").catch(() => undefined);

if (esbuild) {
  rmSync(`${root}dist`, { recursive: true, force: true });
  const shared = {
    absWorkingDir: root,
    outdir: "dist",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node22",
    packages: "external",
  };
  // Built apart, so that what Pi loads is split into as few files as possible.
  await Promise.all([
    esbuild.build({ ...shared, entryPoints: { extension: "src/extension/register.ts" } }),
    esbuild.build({ ...shared, entryPoints: { cli: "src/cli/main.ts" }, chunkNames: "cli-[name]-[hash]" }),
    esbuild.build({ ...shared, entryPoints: { testing: "src/testing/index.ts" } }),
  ]);
} else {
  // Pi installs a git source without development dependencies.
  console.log("pi-belay: esbuild is not installed, so Pi will load the TypeScript source.");
}
