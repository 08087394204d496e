import own from "../../../package.json" with { type: "json" };
import type { Ecosystem } from "../ecosystem.ts";
import { manifest, node, publishTarball } from "./node.ts";

const { files, use, ...shared } = node("vitest");

export const npm: Ecosystem = {
  name: "npm",
  programs: ["npm"],
  ...shared,
  files: (registry) => ({
    ...files(registry, "1.0.0"),
    "package.json": manifest("root", {
      workspaces: ["packages/*"],
      scripts: { test: "vitest run --reporter verbose --no-color" },
      devDependencies: { vitest: own.devDependencies.vitest },
    }),
  }),
  publish: publishTarball,
  setUp: "npm install --no-audit",
  test: "npm test",
  caches: [".npm"],
  install: {
    command: () => "npm install --no-audit --workspace app @local/extra",
    manifests: ["package-lock.json", "packages/app/package.json"],
    use,
  },
};
