// A sandboxed command inherits only the variables named here, since a list of what is secret could never be whole.
import { isAbsolute, join } from "node:path";
import { isInside, realTarget } from "../../base/paths.ts";
import type { Gateway, Sandbox } from "./types.ts";

/** Matches any of the names, which are patterns with white space between them. */
const namePattern = (names: string): RegExp => new RegExp(`^(${names.trim().split(/\s+/).join("|")})$`, "i");

const USUAL = namePattern(`
  PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_\\w+ CI NO_COLOR BELAY_(DEPTH|RUN)
  ASDF_DATA_DIR MISE_DATA_DIR SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
  NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL NODE_PATH
  PYENV_(ROOT|VERSION) VIRTUAL_ENV CONDA_PREFIX PYTHON(PATH|HOME) UV_PYTHON(_INSTALL_DIR)?
  CARGO_HOME CARGO_BUILD_(JOBS|TARGET) CARGO_INCREMENTAL RUSTUP_(HOME|TOOLCHAIN) RUST(DOC)?FLAGS
  GO(PATH|ROOT|MODCACHE|FLAGS|TOOLCHAIN|WORK|OS|ARCH|EXPERIMENT|PRIVATE|NOPROXY|NOSUMDB) CGO_(ENABLED|\\w+FLAGS)
  JAVA_HOME MAVEN_HOME M2_HOME ANDROID_HOME COMPOSER_HOME GEM_(HOME|PATH) DOTNET_ROOT
  CC CXX (C|CXX|CPP|LD)FLAGS CPATH (LD_)?LIBRARY_PATH PKG_CONFIG_PATH CMAKE_(PREFIX_PATH|GENERATOR)`);

/** Folders that a tool fails without writing to. Each is passed on only if it can be written. */
const OUTPUT_FOLDERS = namePattern(`
  CARGO_TARGET_DIR GOCACHE GOBIN GRADLE_USER_HOME PIP_CACHE_DIR UV_CACHE_DIR UV_PROJECT_ENVIRONMENT
  YARN_CACHE_FOLDER COMPOSER_CACHE_DIR`);

export const CERTIFICATE_PATHS = namePattern(`
  SSL_CERT_(FILE|DIR) NODE_EXTRA_CA_CERTS (REQUESTS|CURL)_CA_BUNDLE PIP_CERT (GIT_SSL|CARGO_HTTP)_CAINFO
  npm_config_cafile COMPOSER_CAFILE`);
const TRUST = namePattern("NODE_USE_SYSTEM_CA UV_(NATIVE_TLS|SYSTEM_CERTS) PIP_TRUSTED_HOST GOINSECURE GOSUMDB");
const PROXIES = namePattern("(https?|no|all)_proxy");
const REGISTRIES = namePattern(`
  p?npm_config_registry COREPACK_NPM_REGISTRY YARN_(NPM_REGISTRY_SERVER|REGISTRY) (PIP|UV)_(EXTRA_)?INDEX_URL
  UV_(DEFAULT_)?INDEX GOPROXY CARGO_REGISTRIES_\\w+_INDEX RUSTUP_DIST_SERVER`);

/** Package managers take a refusal for a passing fault, and would try again for a minute or more. */
const NO_RETRIES = {
  npm_config_fetch_retries: "0",
  pnpm_config_fetch_retries: "0",
  YARN_HTTP_RETRY: "0",
  PIP_RETRIES: "0",
  UV_HTTP_RETRIES: "0",
  CARGO_NET_RETRY: "0",
};

/** A tool's look for its own next version would be a question to the user, about a host that the work does not need. */
const NO_UPDATE_CHECKS = {
  npm_config_update_notifier: "false",
  pnpm_config_update_notifier: "false",
  PIP_DISABLE_PIP_VERSION_CHECK: "1",
};

/** Leaving the variable out instead would send the tool to the public registry, for a package of the same name. */
const withoutCredentials = (urls: string): string => urls.replace(/(?<=\/\/)[^\s/]*@|\?[^\s,|]*/g, "");

function proxyVariables({ proxyPort }: Gateway): Record<string, string> {
  const url = `http://127.0.0.1:${proxyPort}`;
  // A command reaches its own servers and the listed loopback ports directly.
  const usual = { http_proxy: url, https_proxy: url, no_proxy: "localhost,127.0.0.1,::1" };
  // Java reads no proxy variable, and Maven reads Java's properties only when told to.
  const java = [
    ...["http", "https"].flatMap((scheme) => [`${scheme}.proxyHost=127.0.0.1`, `${scheme}.proxyPort=${proxyPort}`]),
    ...["connector.http", "transport.apache"].map((part) => `aether.${part}.useSystemProperties=true`),
  ];
  return {
    ...usual,
    ...Object.fromEntries(Object.entries(usual).map(([name, value]) => [name.toUpperCase(), value])),
    YARN_HTTP_PROXY: url,
    YARN_HTTPS_PROXY: url,
    NODE_USE_ENV_PROXY: "1",
    JAVA_TOOL_OPTIONS: java.map((property) => `-D${property}`).join(" "),
  };
}

/** `temp` is the temp folder as the command sees it. */
export function environmentOf(
  { settings, writable, setEnv }: Sandbox,
  inherited: NodeJS.ProcessEnv,
  temp: string,
  gateway?: Gateway,
): NodeJS.ProcessEnv {
  const { network } = settings;
  const canWrite = (path: string): boolean =>
    !isAbsolute(path) || writable.some((folder) => isInside(folder, realTarget(path)));
  const passed = (name: string, value: string): string | undefined => {
    if (settings.env.includes(name) || USUAL.test(name)) return value;
    if (OUTPUT_FOLDERS.test(name)) return canWrite(value) ? value : undefined;
    if (!network) return undefined;
    if (REGISTRIES.test(name)) return withoutCredentials(value);
    return CERTIFICATE_PATHS.test(name) || TRUST.test(name) || (network === true && PROXIES.test(name))
      ? value
      : undefined;
  };
  const env: NodeJS.ProcessEnv = network === true ? {} : { ...NO_RETRIES, ...NO_UPDATE_CHECKS };
  for (const [name, value] of Object.entries(inherited)) {
    const kept = value === undefined ? undefined : passed(name, value);
    if (kept !== undefined) env[name] = kept;
  }
  // The home folder cannot be written.
  Object.assign(env, { TMPDIR: temp, XDG_CACHE_HOME: join(temp, ".cache"), npm_config_cache: join(temp, ".npm") });
  // uv would rather fail than use what it has cached without asking the index again.
  if (!network) env.UV_OFFLINE = "1";
  const javaOptions = [env.JAVA_TOOL_OPTIONS, setEnv.JAVA_TOOL_OPTIONS].filter(Boolean).join(" ");
  Object.assign(env, setEnv, javaOptions && { JAVA_TOOL_OPTIONS: javaOptions });
  if (!gateway) return env;
  const proxy = proxyVariables(gateway);
  return { ...env, ...proxy, ...setEnv, JAVA_TOOL_OPTIONS: `${proxy.JAVA_TOOL_OPTIONS} ${javaOptions}`.trim() };
}
