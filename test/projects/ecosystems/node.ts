// What the npm and pnpm projects share: a workspace whose package `app` tests its package `calc`, through a link.
import { hash } from "node:crypto";
import type { Registry } from "../registry.ts";

const PATH = "packages/calc/index.js";
const SOURCE = 'import isNumber from "is-number";\n\nexport const add = (a, b) => (isNumber(a) ? a + b : NaN);\n';

export const manifest = (name: string, more: object = {}) =>
  `${JSON.stringify({ name, version: "1.0.0", type: "module", ...more }, null, 2)}\n`;

export function node(runner: "vitest" | "node:test") {
  const testFile = (imports: string, name: string, value: string, expected: number) =>
    `import assert from "node:assert";\nimport { test } from "${runner}";\n${imports}\n\n` +
    `test("${name}", () => assert.strictEqual(${value}, ${expected}));\n`;
  return {
    source: PATH,
    failure: /-1 !== 5/,
    feature: (name: string) => ({
      [PATH]: `${SOURCE}export const twice = (a) => add(a, a);\n`,
      "packages/app/twice.test.js": testFile('import { twice } from "calc";', name, "twice(4)", 8),
    }),
    use: (name: string) => ({
      "packages/app/extra.test.js": testFile('import value from "@local/extra";', name, "value", 42),
    }),
    files: ({ url }: Registry, calcVersion: string) => ({
      ".gitignore": "node_modules/\n",
      ".npmrc": `@local:registry=${url}/\n`,
      [PATH]: SOURCE,
      "packages/calc/package.json": manifest("calc", { main: "index.js", dependencies: { "is-number": "7.0.0" } }),
      "packages/app/package.json": manifest("app", { dependencies: { calc: calcVersion } }),
      "packages/app/add.test.js": testFile('import { add } from "calc";', "adds", "add(2, 3)", 5),
    }),
  };
}

export async function publishTarball(registry: Registry) {
  const name = "@local/extra";
  const bytes = await registry.archive("extra-1.0.0.tgz", "tar.gz", {
    "package/package.json": manifest(name, { main: "index.js" }),
    "package/index.js": "export default 42;\n",
  });
  const dist = { tarball: `${registry.url}/extra-1.0.0.tgz`, integrity: `sha512-${hash("sha512", bytes, "base64")}` };
  const versions = { "1.0.0": { name, version: "1.0.0", dist } };
  const time = { "1.0.0": "2020-01-01T00:00:00.000Z" };
  registry.folder.write(name, JSON.stringify({ name, "dist-tags": { latest: "1.0.0" }, versions, time }));
}
