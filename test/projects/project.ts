import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter } from "node:path";
import { expect } from "vitest";
import { ScriptedModel } from "../../src/testing/index.ts";
import { isInstalled } from "../support/registry-env.ts";
import { PACKAGE, World } from "../support/world.ts";
import { digest } from "./digest.ts";
import type { Ecosystem } from "./ecosystem.ts";
import { type Machine, OTHER_UID } from "./machine.ts";
import { Registry } from "./registry.ts";

/** A world whose repository is a real project, installed and built by its user. */
export class Project extends World {
  private constructor(
    model: ScriptedModel,
    readonly machine: Machine,
    readonly ecosystem: Ecosystem,
    readonly registry: Registry,
    /** Whether its processes run as the second user. */
    readonly isOtherUser: boolean,
  ) {
    super(model, machine.root);
    // The projects must use their own packages, not Belay's.
    const path = this.env.PATH.split(delimiter).filter((folder) => !folder.endsWith("node_modules/.bin"));
    const isPrivate = (folder: string) => folder.startsWith(homedir()) || folder.startsWith(PACKAGE);
    const usable = isOtherUser ? [...machine.shared.path, ...path.filter((folder) => !isPrivate(folder))] : path;
    Object.assign(this.env, machine.env, { PATH: usable.join(delimiter) });
  }

  static async create(machine: Machine, ecosystem: Ecosystem, isOtherUser: boolean) {
    const missing = ecosystem.programs.filter((program) => !isInstalled(program));
    if (missing.length)
      throw new Error(`The ${ecosystem.name} project needs ${missing.join(" and ")} on the PATH. See .ci/run.`);
    const registry = await Registry.start(machine.root);
    return new Project(await ScriptedModel.start(), machine, ecosystem, registry, isOtherUser);
  }

  async setUp() {
    await this.ecosystem.publish?.(this.registry);
    for (const [path, content] of Object.entries(this.ecosystem.files(this.registry))) this.repo.write(path, content);
    if (this.isOtherUser) execFileSync("chown", ["-R", `${OTHER_UID}:${OTHER_UID}`, this.root]);
    await this.sh(this.ecosystem.setUp);
    await this.sh("git add --all && git -c user.name=Test -c user.email=test@localhost commit --quiet -m Project");
  }

  /** Takes back what an earlier case landed, and has the user build and test. */
  async warm() {
    await this.sh(`git reset --quiet --hard && git clean --quiet -fd && ${this.ecosystem.test}`);
    for (const cache of this.ecosystem.caches) expect(readdirSync(`${this.env.HOME}/${cache}`)).not.toEqual([]);
  }

  /** The user's files: the checkout under `repo/`, its neighbours, and `home/` without Pi's own folder. */
  digest() {
    return digest(this.root, "home/.pi");
  }

  async sh(command: string) {
    const shell = this.spawn("sh", ["-c", command]);
    const { code } = await shell.exited;
    expect(code, `${command}\n${shell.stdout}${shell.stderr}`).toBe(0);
  }

  override spawn(...[command, args, ...rest]: Parameters<World["spawn"]>) {
    if (!this.isOtherUser) return super.spawn(command, args, ...rest);
    const { belay, node } = this.machine.shared;
    const words = [command === process.execPath ? node : command, ...args.map((word) => word.replace(PACKAGE, belay))];
    return super.spawn(
      "setpriv",
      [`--reuid=${OTHER_UID}`, `--regid=${OTHER_UID}`, "--clear-groups", ...words],
      ...rest,
    );
  }

  override async remove() {
    await Promise.all([this.registry.close(), this.model.close()]);
    // Go makes the folders of its module cache read-only.
    execFileSync("chmod", ["-R", "u+rwX", this.root]);
    await super.remove();
  }
}
