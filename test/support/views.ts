import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject } from "vitest";

/** Asked of the machine, not of Belay, so that a fault in Belay's own trial cannot skip its tests. */
function canMount() {
  const folder = mkdtempSync(join(tmpdir(), "belay-overlay-"));
  const script = "mkdir l u w && mount -t overlay x -o lowerdir=l,upperdir=u,workdir=w,userxattr l && chmod -R u+rwx w";
  const { status } = spawnSync("unshare", ["-Urm", "sh", "-c", script], { cwd: folder });
  rmSync(folder, { recursive: true, force: true });
  if (status !== 0 && process.env.CI === "true" && process.platform === "linux")
    throw new Error("CI must test the mount view, but this machine cannot mount an overlay in its temp folder.");
  return status === 0;
}

/** The values of `workspaceView` that this machine can test. */
export const VIEWS = canMount() ? ["mount", "copy"] : ["copy"];

/** For a test that is costly: every view in an exhaustive suite, and otherwise the one that Belay would choose. */
export const SAMPLED_VIEWS = inject("exhaustive") ? VIEWS : VIEWS.slice(0, 1);
