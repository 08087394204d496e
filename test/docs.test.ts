import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "./support/folder.ts";

test("the docs check names what the docs lack or point at in vain, and nothing that they have", () => {
  const docs = new Folder(mkdtempSync(join(tmpdir(), "belay-docs-")), {});
  onTestFinished(() => rmSync(docs.root, { recursive: true }));
  docs.write("README.md", "`belay workflow ls\\|run` `--timeout` `maxTurns` `wait`, and steer. [a](docs/gone.md)");
  docs.write(
    "docs/guarantees.md",
    "# Kept\n`test/a.test.ts` `test/gone.test.ts` [a](#kept) [b](#gone) [c](../README.md)",
  );
  docs.write(
    "CONTRIBUTING.md",
    '`src/runs/moved.ts`\n```sh\nnpm test -- test/a test/lost\nbelay run "src/cart.js"\n```',
  );
  docs.write("docs/architecture.md", "`runs/kept.ts` `kept.ts` `runs/` `runs/split.ts` `runs/merged/`");
  docs.write("src/runs/kept.ts", "");
  docs.write("test/a.test.ts", "");

  const { status, stderr } = spawnSync(process.execPath, ["scripts/check-docs.js", docs.root], { encoding: "utf8" });

  expect(status).toBe(1);
  const commands = ['command "belay workflow show"', 'option --cron of "belay schedule add"'];
  const names = ['setting "maxCost"', 'setting "sandbox.env"', 'field "inheritTools"', 'action "steer"'];
  expect(stderr.match(/(?<= names )[^,]+/g).sort()).toEqual([
    "runs/merged/",
    "runs/split.ts",
    "src/runs/moved.ts",
    "test/gone.test.ts",
    "test/lost",
  ]);
  for (const lacking of [...commands, ...names, "docs/gone.md", "#gone"]) expect(stderr).toContain(lacking);
  expect(stderr).not.toMatch(
    /command "belay workflow (ls|run)"|--timeout|"maxTurns"|"wait"|a\.test|#kept|\.\.\/README/,
  );
});
