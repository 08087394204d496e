import { execFileSync } from "node:child_process";

/** Pi and the binary run the built code, so the tests must never see a stale build. */
export default function build() {
  // scripts/mutate.ts builds once for its many runs.
  if (!process.env.ALREADY_BUILT) execFileSync(process.execPath, ["scripts/build.js"], { stdio: "inherit" });
}
