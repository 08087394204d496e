// The sandbox's parts, without Pi. What is generated for macOS is read here, and is run only on a Mac.
import { execFileSync, spawnSync } from "node:child_process";
import { expect, onTestFinished, vi } from "vitest";
import { DEFAULT_SANDBOX, type SandboxSettings } from "../../src/config/sandbox.ts";
import { environmentOf } from "../../src/exec/sandbox/environment.ts";
import { namespaceAdvice } from "../../src/exec/sandbox/probe.ts";
import { seatbelt } from "../../src/exec/sandbox/seatbelt.ts";
import { confine, type Sandbox } from "../../src/exec/sandbox.ts";
import { sandboxTest } from "../support/sandbox.ts";
import { test, type World } from "../support/world.ts";

function sandboxIn(world: World, settings: Partial<SandboxSettings> = {}, more: Partial<Sandbox> = {}): Sandbox {
  vi.stubEnv("HOME", world.env.HOME);
  vi.stubEnv("CARGO_HOME", undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const temp = world.folder("temp");
  temp.write("there", "");
  const folders = {
    agentDir: world.agent.root,
    temp: temp.root,
    writable: [world.repo.root],
    readable: [],
    hidden: [],
  };
  return { settings: { ...DEFAULT_SANDBOX, ...settings }, ...folders, setEnv: {}, ...more };
}

sandboxTest(
  "credentials and hidden paths stay hidden and whole inside a folder that can be written",
  async ({ world }) => {
    const home = world.folder("home");
    const secrets = [".ssh/id_ed25519", ".pypirc", ".cargo/credentials.toml", ".pi/agent/auth.json", "notes/private"];
    for (const file of secrets) home.write(file, "fake-secret");
    home.write(".cargo/config.toml", "plain\n");
    const sandbox = sandboxIn(world, {}, { writable: [home.root, home.path(".cargo")], hidden: [home.path("notes")] });
    const script =
      'cat .cargo/config.toml "$@"; for file in "$@" .cargo/new; do rm -f "$file"; echo new > "$file"; done';

    const { argv, env, end } = await confine(
      sandbox,
      ["/bin/sh", "-c", script, "sh", ...secrets],
      home.root,
      world.env,
    );
    const { stdout } = spawnSync(argv[0], argv.slice(1), { cwd: home.root, env, encoding: "utf8" });
    await end();

    expect(stdout).toBe("plain\n");
    expect(secrets.map((file) => home.read(file))).toEqual(secrets.map(() => "fake-secret"));
    expect(home.read(".cargo/new")).toBe("new\n");
  },
);

test("toolchains get their variables, and registries theirs only with a network and without credentials", ({
  world,
  repo,
}) => {
  const inherited = {
    GOFLAGS: "-mod=mod",
    CARGO_TARGET_DIR: repo.path("out"),
    GOCACHE: "/not/writable",
    PIP_EXTRA_INDEX_URL: "https://me:fake@secret@a.test/simple https://b.test/@scope?token=fake-secret",
    GOPROXY: "https://fake-secret@a.test,direct",
    NPM_TOKEN: "fake-secret",
    https_proxy: "http://me:proxy-password@proxy.test",
    PIP_RETRIES: "3",
  };
  const gateway = { proxyPort: 1234, loopbackPorts: [], close: async () => {} };
  const off = environmentOf(sandboxIn(world, {}, { setEnv: { npm_config_cache: "/warm" } }), inherited, "/tmp");
  const list = environmentOf(sandboxIn(world, { network: [], env: ["PIP_RETRIES"] }), inherited, "/tmp", gateway);
  const on = environmentOf(sandboxIn(world, { network: true }), inherited, "/tmp");

  expect(Object.keys(inherited).filter((name) => off[name] === inherited[name])).toEqual([
    "GOFLAGS",
    "CARGO_TARGET_DIR",
  ]);
  expect([off.npm_config_cache, off.GOPROXY, off.PIP_RETRIES, on.PIP_RETRIES]).toEqual([
    "/warm",
    undefined,
    "0",
    undefined,
  ]);
  expect(list).toMatchObject({
    PIP_EXTRA_INDEX_URL: "https://a.test/simple https://b.test/@scope",
    GOPROXY: "https://a.test,direct",
    https_proxy: "http://127.0.0.1:1234",
    PIP_RETRIES: "3",
  });
  expect(on.https_proxy).toBe(inherited.https_proxy);
  expect(JSON.stringify([off, list, on])).not.toContain("secret");
});

test("a refusal gives the command that fits the machine", () => {
  const apparmor = { "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1" };
  const on = (files: Record<string, string>) => namespaceAdvice("/opt/my tools/bwrap", (path) => files[path]);

  expect(on({ ...apparmor, "/.dockerenv": "" })).toContain("docker run --security-opt seccomp=unconfined");
  expect(on({ "/run/.containerenv": "" })).toContain("podman run");
  expect(on({ "/proc/sys/user/max_user_namespaces": "0" })).toContain("sudo sysctl -w user.max_user_namespaces=");
  const [, printsProfile] = /\n {2}(.*) \| sudo tee .* && sudo apparmor_parser -r/.exec(on(apparmor)) ?? [];
  expect(execFileSync("sh", ["-c", printsProfile], { encoding: "utf8" })).toBe(
    'abi <abi/4.0>, profile belay-bwrap "/opt/my tools/bwrap" flags=(unconfined) { userns, }\n',
  );
});

/** Runs macOS's command line with a stand-in for `sandbox-exec`, which keeps the profile and confines nothing. */
function onMac(world: World, sandbox: Sandbox, argv: string[], gateway?: Parameters<typeof seatbelt>[2]) {
  const bin = world.folder("bin");
  const standIn = bin.write("sandbox-exec", `#!/bin/sh\nprintf %s "$2" > ${bin.path("profile")}; shift 2; exec "$@"\n`);
  // What a child could leave on the PATH. It must not run outside the sandbox.
  execFileSync("chmod", ["+x", standIn, bin.write("env", "#!/bin/sh\necho planted\n")]);
  const env = environmentOf(sandbox, { PATH: `${bin.root}:/usr/bin:/bin` }, sandbox.temp, gateway);
  const [program, ...args] = seatbelt(sandbox, env, gateway).map((word) =>
    word.replace("/usr/bin/sandbox-exec", standIn),
  );
  const output = execFileSync(program, [...args, ...argv], { env, encoding: "utf8" });
  const profile = bin.read("profile");
  const rules = profile.split(/\n(?=\()/);
  const paths = (start: string) =>
    rules
      .filter((rule) => rule.startsWith(start))
      .map((rule) => [...rule.matchAll(/\(subpath (".*")\)/g)].map(([, path]) => JSON.parse(path)));
  return {
    output,
    profile,
    paths,
    network: profile.split("\n").filter((rule) => /^\(allow network/.test(rule) && !rule.includes(world.root)),
  };
}

test("on macOS each sandbox's profile opens its own folders, and hides credentials inside them", ({ world }) => {
  const workspace = world.agent.path("belay/it's [a] *");
  const hidden = world.agent.write("belay/it's [a] */.env", "");
  const home = world.folder("home");
  home.write(".netrc", "");
  const sandbox = sandboxIn(world, {}, { writable: [workspace], readable: [home.root], hidden: [hidden] });
  const words = ["$(x)", "it's", ""];

  const first = onMac(world, sandbox, ["/bin/sh", "-c", 'printf "%s|" "$TMPDIR" "$PATH" "$@"', "sh", ...words]);
  const second = onMac(world, sandboxIn(world), ["true"]);

  expect(first.output.split("|")).toEqual([sandbox.temp, `${world.root}/bin:/usr/bin:/bin`, ...words, ""]);
  expect(first.profile).toMatch(/^\(version 1\)\n\(deny default/);
  const writable = ({ paths }) =>
    paths("(allow file-write*")
      .flat()
      .filter((path) => !path.startsWith("/dev/"));
  expect([first, second].map(writable)).toEqual([
    [workspace, sandbox.temp],
    [world.repo.root, sandbox.temp],
  ]);
  // The last rule that matches decides.
  expect(first.paths("(deny file-read*")).toEqual([
    expect.arrayContaining([world.agent.root, home.path(".netrc")]),
    [hidden],
  ]);
  expect(first.paths("(allow file-read*\n")).toEqual([[workspace]]);
  expect(first.paths("(deny file-write*")).toEqual([[hidden]]);
  expect(first.profile).not.toMatch(/vscode|\.git\b/);
});

test("on macOS Unix sockets and Apple's caches lie in the sandbox's own folders", ({ world }) => {
  const sandbox = sandboxIn(world);
  const { output, profile } = onMac(world, sandbox, ["/bin/sh", "-c", 'echo "$xcrun_db" "$CLANG_MODULE_CACHE_PATH"']);
  const sockets = (verb: string) =>
    [...profile.matchAll(new RegExp(`allow network-${verb} .* unix-socket .subpath "(.*)"`, "g"))].map(
      ([, path]) => path,
    );

  expect(output).toBe(`${sandbox.temp}/xcrun_db ${sandbox.temp}/.cache/clang\n`);
  expect(["bind", "outbound"].map(sockets)).toEqual(Array(2).fill([world.repo.root, sandbox.temp]));
});

test("on macOS the profile opens no more of the network than the settings do", ({ world }) => {
  const gateway = { proxyPort: 1234, loopbackPorts: [4873], close: async () => {} };
  const java = ["/bin/sh", "-c", 'echo "$JAVA_TOOL_OPTIONS"'];
  const listen = ['(allow network-bind (local ip "*:*"))', '(allow network-inbound (local ip "*:*"))'];
  const reach = (address: string) => `(allow network-outbound (remote ip "${address}"))`;

  const list = onMac(world, sandboxIn(world, { network: [] }), java, gateway);

  expect(list.network).toEqual([reach("localhost:1234"), reach("localhost:4873")]);
  expect(list.output).toMatch(/-Dhttps.proxyPort=1234 .*preferIPv4Stack/);
  expect(onMac(world, sandboxIn(world), java)).toMatchObject({ network: [], output: "\n" });
  expect(onMac(world, sandboxIn(world, { loopback: true }), java).network).toEqual([...listen, reach("localhost:*")]);
  expect(onMac(world, sandboxIn(world, { network: true }), java).network).toEqual([
    ...listen,
    reach("*:*"),
    ...Array(2).fill(expect.stringContaining("mDNSResponder")),
  ]);
});
