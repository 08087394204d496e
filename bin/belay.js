#!/usr/bin/env node
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

const inPackage = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const [major, minor] = process.versions.node.split(".").map(Number);
const ownNode = inPackage("node_modules/node/bin/node");

if (!existsSync(inPackage("dist/cli.js"))) {
  console.error(`belay is not built. Run "npm ci" in ${inPackage("")}.`);
  process.exitCode = 2;
} else if (major > 22 || (major === 22 && minor >= 19)) {
  const { main } = await import(new URL("../dist/cli.js", import.meta.url).href);
  process.exitCode = await main(process.argv.slice(2), inPackage(""));
} else if (existsSync(ownNode) && process.execPath !== ownNode) {
  // A checkout brings its own Node.
  const child = spawn(ownNode, process.argv.slice(1), { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("exit", (code) => process.exit(code ?? 1));
} else {
  console.error(`belay needs Node 22.19 or later, as Pi does. This is Node ${process.versions.node}.`);
  process.exitCode = 2;
}
