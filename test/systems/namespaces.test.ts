import { spawnSync } from "node:child_process";
import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { sandboxTest } from "../support/sandbox.ts";
import { BELAY } from "../support/world.ts";
import { skipAloud } from "./needs.ts";

/** The limit belongs to the new namespace, so the machine's own stays as it is. Root would need no namespace. */
const DENIED = [
  "-Ur",
  "sh",
  "-c",
  'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$@"',
  "sh",
];

sandboxTest("where the kernel denies user namespaces, the refusal gives a command", async ({ world, task, skip }) => {
  if (spawnSync("unshare", [...DENIED, "true"]).status !== 0)
    skipAloud({ task, skip }, "This machine cannot set a limit in a user namespace.");
  const child = world.script(say("Ran."));
  const belay = world.spawn("unshare", [...DENIED, process.execPath, BELAY, "run", child.task, "--mode", "sandbox"]);
  await belay.exited;
  expect(belay.stderr).toMatch(
    /cannot start bubblewrap.*\n {2}(sudo sysctl -w|(docker|podman) run|echo .*apparmor_parser)/,
  );
  expect(child.requests).toEqual([]);
});
