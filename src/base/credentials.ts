import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isInside, realTarget } from "./paths.ts";

const IN_HOME = [
  ".pi/agent",
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".docker",
  ".config/gcloud",
  ".config/gh",
  ".netrc",
  ".npmrc",
  ".config/pnpm/auth.ini",
  ".gem/credentials",
  ".local/share/uv/credentials",
  ".terraform.d/credentials.tfrc.json",
  ".vault-token",
  ".git-credentials",
  ".config/git/credentials",
  ".pypirc",
  ".pgpass",
  ".cargo/credentials",
  ".cargo/credentials.toml",
  ".m2/settings-security.xml",
  ".gradle/gradle.properties",
  ".composer/auth.json",
  ".config/composer/auth.json",
  ".cache/huggingface/token",
  ".cache/huggingface/stored_tokens",
  ".claude/.credentials.json",
  ".codex/auth.json",
];

/** Credential files in folders that a variable can move. */
const MOVED: Record<string, string[]> = {
  CARGO_HOME: ["credentials", "credentials.toml"],
  GRADLE_USER_HOME: ["gradle.properties"],
  COMPOSER_HOME: ["auth.json"],
  XDG_CONFIG_HOME: ["gh", "git/credentials", "composer/auth.json", "pnpm/auth.ini"],
  XDG_DATA_HOME: ["uv/credentials"],
  XDG_CACHE_HOME: ["huggingface/token", "huggingface/stored_tokens"],
};

/** The files and folders that no sandbox shows and no snapshot holds. Some may not exist. */
export function credentialPaths(agentDir: string): string[] {
  const moved = Object.entries(MOVED).flatMap(([variable, files]) => {
    const folder = process.env[variable];
    return folder ? files.map((file) => join(folder, file)) : [];
  });
  return [
    agentDir,
    // These two may be links to somewhere else.
    join(agentDir, "auth.json"),
    join(agentDir, "models.json"),
    ...IN_HOME.map((path) => join(homedir(), path)),
    ...moved,
  ];
}

/** Those that lie in a project, relative to it. A project may be the home folder, or Pi's own with Belay's state. */
export function credentialsIn(root: string, agentDir: string): string[] {
  const inside = credentialPaths(agentDir)
    .map(realTarget)
    .filter((path) => isInside(root, path));
  return inside.map((path) => relative(root, path) || "belay");
}
