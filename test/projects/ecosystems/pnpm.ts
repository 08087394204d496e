import type { Ecosystem } from "../ecosystem.ts";
import { manifest, node, publishTarball } from "./node.ts";

const { files, use, ...shared } = node("node:test");

export const pnpm: Ecosystem = {
  name: "pnpm",
  programs: ["pnpm"],
  ...shared,
  files: (registry) => ({
    ...files(registry, "workspace:*"),
    "package.json": manifest("root", { scripts: { test: "node --test" } }),
    "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
  }),
  publish: publishTarball,
  setUp: "pnpm install",
  test: "pnpm test",
  caches: [".local/share/pnpm", ".cache/pnpm"],
  install: {
    command: () => "pnpm add --filter app @local/extra",
    manifests: ["pnpm-lock.yaml", "packages/app/package.json"],
    use,
  },
};
