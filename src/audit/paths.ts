import { resolve, sep } from "node:path";
import { expandHome, isInside } from "../base/paths.ts";

export type PathRisk = "outside" | "credentials";

/** Where a call is made. */
export interface Place {
  cwd: string;
  home: string;
  /** The project, and an isolated child's workspace. */
  roots: readonly string[];
}

const CREDENTIALS = [
  /\/\.(ssh|gnupg|aws|azure|kube|config\/(gh|gcloud))(\/|$)/,
  /\/(\.(netrc|npmrc|pypirc|pgpass|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)|\.?credentials\.(json|toml))$/,
  /\/(\.docker\/config\.json|(agent|\.codex)\/auth\.json|etc\/shadow|proc\/\w+\/environ)$/,
  /\/\.env(\.(?!example$|sample$|template$)[\w.-]+)?$/,
  /\.(pem|p12|pfx)$/,
];
const DEVICES = /^\/dev\/(null|zero|u?random|tty|std(in|out|err)|fd\/\d+)$/;

export function absolute(path: string, { cwd, home }: Place): string {
  return resolve(cwd, expandHome(path.replace(/^(\$HOME|\$\{HOME\})(?=$|[\\/])/, "~"), home));
}

export function risksOfPath(path: string, { roots }: Place): PathRisk[] {
  const risks: PathRisk[] = [];
  if (!DEVICES.test(path) && !roots.some((root) => path.startsWith(root + sep) || isInside(root, path)))
    risks.push("outside");
  const slashed = path.replaceAll(sep, "/");
  if (CREDENTIALS.some((pattern) => pattern.test(slashed))) risks.push("credentials");
  return risks;
}
