import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeEach, describe, inject } from "vitest";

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

/**
 * Declares tests that must pass in every view. An exhaustive suite runs each in all of them. In `npm test` the views
 * take turns, so that each test runs once. Inside a test, `view()` is its value of `workspaceView`.
 */
export function describeViews(declare: (view: () => string) => void) {
  for (const fixed of inject("exhaustive") ? VIEWS : [undefined]) {
    describe(fixed ? `in the ${fixed} view` : "in one of the views", () => {
      let view: string;
      beforeEach(({ task, onTestFailed }) => {
        view = fixed ?? VIEWS[task.suite.tasks.indexOf(task) % VIEWS.length];
        onTestFailed(() => console.error(`This test ran in the ${view} view.`));
      });
      declare(() => view);
    });
  }
}
