import { spawnSync } from "node:child_process";

const PASSED =
  /^((https?|no)_proxy|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS|\w+_CA_BUNDLE|PIP_\w*(INDEX|CERT|TIMEOUT)\w*|RUSTUP_\w+)$/i;

/** What a command prints, or nothing where its program is missing. */
export const ask = (command: string): string | undefined =>
  spawnSync("sh", ["-c", command], { encoding: "utf8" }).stdout.trim() || undefined;

export const isInstalled = (program: string): boolean => ask(`command -v ${program}`) !== undefined;

/** The variables with which tools find this machine's registries and toolchains from a new home. */
export function registryEnv(): NodeJS.ProcessEnv {
  const npm = ask("npm config get registry");
  return {
    RUSTUP_HOME: ask("rustup show home"),
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED.test(name))),
    npm_config_registry: npm,
    pnpm_config_registry: npm,
    GOPROXY: ask("go env GOPROXY"),
    GOSUMDB: ask("go env GOSUMDB"),
  };
}
