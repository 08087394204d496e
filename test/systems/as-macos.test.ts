// Belay's code for macOS, in a process that is told that it runs there.
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { test, type World } from "../support/world.ts";

const AS_MACOS = `import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
Object.defineProperty(process, "platform", { value: "darwin" });
const read = fs.readFileSync;
fs.readFileSync = (file, ...rest) => read(String(file).startsWith("/proc/") ? "/no-proc" : file, ...rest);
syncBuiltinESMExports();`;

const asMacos = (world: World) => ({
  env: { NODE_OPTIONS: `--import=${pathToFileURL(world.folder("preload").write("macos.mjs", AS_MACOS))}` },
});

test("an owner is known by its id and its start, in any time zone", async ({ world }) => {
  const start = (body: string, TZ: string) => {
    const code = `import { isAlive, thisProcess } from "${new URL("../../src/base/owner.ts", import.meta.url)}"; ${body}`;
    return world.spawn(
      process.execPath,
      ["--input-type=module", "-e", code],
      { env: { ...asMacos(world).env, TZ } },
      "pipe",
    );
  };
  const holder = start("console.log(JSON.stringify(thisProcess())); process.stdin.resume();", "Asia/Tokyo");
  await expect.poll(() => holder.stdout).toContain("\n");
  const owner = JSON.parse(holder.stdout);
  const judge = async (...owners: object[]) => {
    const asker = start(`console.log(${JSON.stringify(owners)}.map(isAlive).join());`, "America/Lima");
    await asker.exited;
    return asker.stdout.trim() || asker.stderr;
  };
  // The first process is alive and started earlier, so it stands for one that was given the same id.
  expect(await judge(owner, { ...owner, pid: 1 }, { ...owner, birth: undefined })).toBe("true,false,true");
  await holder.kill("SIGKILL");
  expect(await judge(owner)).toBe("false");
});

test("doctor tries Seatbelt, and says whether it starts", async ({ world }) => {
  const doctor = world.startBelay(["doctor"], asMacos(world));
  await doctor.exited;
  const line = doctor.stdout.split("\n").find((text) => text.includes("Seatbelt"));
  expect(line, doctor.stdout + doctor.stderr).toMatch(
    existsSync("/usr/bin/sandbox-exec") ? /Seatbelt$/ : /cannot start Seatbelt.*sandbox-exec/,
  );
});
