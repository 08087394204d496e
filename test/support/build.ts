import { execFileSync } from "node:child_process";

/** Pi and the binary run the built code, so the tests must never see a stale build. */
export default function build() {
  execFileSync(process.execPath, ["scripts/build.js"], { stdio: "inherit" });
}
