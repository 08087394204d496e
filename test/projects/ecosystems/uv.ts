import type { Ecosystem } from "../ecosystem.ts";
import { publishWheel, python, pythonFiles, usesExtra } from "./python.ts";

const SOURCE = "src/calc/__init__.py";

const pyproject = (url: string) => `[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "calc"
version = "1.0.0"
requires-python = ">=3.11"
dependencies = ["six"]

[dependency-groups]
dev = ["pytest==8.3.5"]

[[tool.uv.index]]
url = "${url}/simple"
default = true
`;

export const uv: Ecosystem = {
  name: "uv",
  programs: ["uv", "python3", "zip"],
  ...python(SOURCE),
  files: ({ url }) => ({ ...pythonFiles(SOURCE), "pyproject.toml": pyproject(url) }),
  // `uv add` asks the index about every package again, so this index has them all.
  async publish(registry) {
    await publishWheel(registry);
    const download = "python3 -m pip download --only-binary :all: six pytest==8.3.5 colorama hatchling editables";
    const folder = `${registry.folder.path("simple")}/$(echo "\${wheel%%-*}" | tr A-Z_ a-z-)`;
    await registry.build(
      {},
      `${download} && for wheel in *.whl; do mkdir "${folder}" && mv "$wheel" "${folder}"; done`,
    );
  },
  setUp: "uv sync --no-python-downloads",
  test: "uv run pytest -v",
  caches: [".cache/uv"],
  install: { command: () => "uv add extra", manifests: ["pyproject.toml", "uv.lock"], use: usesExtra },
};
