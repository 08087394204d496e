import type { InstalledPackage } from "../drivers/child.ts";
import type { Host } from "./host.ts";

const known = new WeakMap<object, { sources: string; packages: InstalledPackage[] }>();

/** Kept until the settings name other packages, since Pi may run npm to find one. */
export function installedPackages({ sdk, session }: Host): InstalledPackage[] {
  const { settingsManager, sessionManager } = session;
  const lists = [settingsManager.getGlobalSettings().packages, settingsManager.getProjectSettings().packages];
  if (!lists.some((list) => list?.length)) return [];
  const sources = JSON.stringify(lists);
  const before = known.get(settingsManager);
  if (before?.sources === sources) return before.packages;
  const packages = new sdk.DefaultPackageManager({
    cwd: sessionManager.getCwd(),
    agentDir: sdk.getAgentDir(),
    settingsManager,
  })
    .listConfiguredPackages()
    .flatMap(({ installedPath, scope }) =>
      installedPath ? { folder: installedPath, fromProject: scope === "project" } : [],
    );
  known.set(settingsManager, { sources, packages });
  return packages;
}
