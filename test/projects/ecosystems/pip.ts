import type { Ecosystem } from "../ecosystem.ts";
import { publishWheel, python, pythonFiles, usesExtra } from "./python.ts";

const PYPROJECT = `[build-system]
requires = ["setuptools>=64"]
build-backend = "setuptools.build_meta"

[project]
name = "calc"
version = "1.0.0"
dependencies = ["six"]
`;

const pip = (name: string, source: string, test: string): Ecosystem => ({
  name,
  programs: ["python3", "zip"],
  ...python(source),
  files: () => ({ ...pythonFiles(source), "pyproject.toml": PYPROJECT, "requirements.txt": "pytest==8.3.5\n" }),
  publish: publishWheel,
  setUp: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt -e .",
  test,
  // pip keeps only what the registry lets it, which may be nothing.
  caches: [],
  install: {
    command: ({ url }) =>
      `.venv/bin/pip install --disable-pip-version-check --index-url ${url}/simple extra && echo extra >> requirements.txt`,
    manifests: ["requirements.txt"],
    use: usesExtra,
  },
});

// Setuptools writes the checkout's path in a .pth file for the first layout, and in an import hook for the second.
export const pipSrc = pip("pip-src", "src/calc/__init__.py", ".venv/bin/pytest -v");
export const pipFlat = pip("pip-flat", "calc/__init__.py", ". .venv/bin/activate && pytest -v");
