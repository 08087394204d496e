import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");
const esbuild = await import("esbuild").catch(() => undefined);

const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

// Libraries that are built in, each with its licence file. Belay needs a small part of each, early, and
// loading their many small files from node_modules would take several times as long.
const BUNDLED = { "@exodus/bytes": "LICENSE", diff: "LICENSE", "jsonc-parser": "LICENSE.md" };

if (esbuild) {
  const shared = {
    absWorkingDir: root,
    outdir: dist,
    write: false,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node22",
    external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !(name in BUNDLED)),
    mainFields: ["module", "main"],
    // Less text loads sooner. Names stay, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
  };
  // What Pi loads at start-up is one file. Each thing that it imports later is built alone, since loading
  // several files costs more than repeating code. So only `runtime.ts` and what it imports may hold state.
  const later = {};
  const deferImports = {
    name: "defer-imports",
    setup(build) {
      build.onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) => {
        if (kind !== "dynamic-import") return undefined;
        const source = join(resolveDir, path);
        const name = relative(join(root, "src"), source).replace(/\.ts$/, "").replaceAll(sep, "-");
        later[name] = source;
        return { path: `./${name}.js`, external: true };
      });
    },
  };
  const entryPoints = { extension: "src/surfaces/extension/register.ts", "old-pi": "src/surfaces/extension/old-pi.ts" };
  const results = await Promise.all([
    await esbuild.build({ ...shared, entryPoints, splitting: false, plugins: [deferImports] }),
    ...Object.entries(later).map(([name, source]) => esbuild.build({ ...shared, entryPoints: { [name]: source } })),
    esbuild.build({ ...shared, entryPoints: { cli: "src/surfaces/cli/main.ts" }, chunkNames: "cli-[name]-[hash]" }),
    esbuild.build({ ...shared, entryPoints: { testing: "src/testing/index.ts", api: "src/api/index.ts" } }),
    esbuild.build({ ...shared, entryPoints: { "temporal-workflows": "src/worker/workflows.ts" } }),
  ]);
  // `npx belay` builds too, so each file is replaced in one step, under commands that may be running.
  const files = results.flatMap(({ outputFiles }) => outputFiles);
  mkdirSync(dist, { recursive: true });
  for (const { path, contents } of files) {
    writeFileSync(`${path}.${process.pid}`, contents);
    renameSync(`${path}.${process.pid}`, path);
  }
  const licences = Object.entries(BUNDLED).map(
    ([name, file]) => `${name}\n\n${readFileSync(join(root, "node_modules", name, file), "utf8")}`,
  );
  writeFileSync(join(dist, "THIRD-PARTY-LICENSES.txt"), licences.join("\n\n"));
  const built = new Set(files.map(({ path }) => basename(path)));
  for (const name of readdirSync(dist))
    if (name.endsWith(".js") && !built.has(name)) rmSync(join(dist, name), { force: true });
} else {
  // Pi installs a git source without development dependencies.
  console.log("pi-belay: esbuild is not installed, so Pi will load the TypeScript source.");
}
