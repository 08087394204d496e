// What the pip and uv projects share: the package `calc`, which depends on `six` and is tested with pytest.
import type { Registry } from "../registry.ts";

const SOURCE = "import six\n\n\ndef add(a, b):\n    return a + b\n";

export const python = (source: string) => ({
  source,
  failure: /assert -1 == 5/,
  feature: (name: string) => ({
    [source]: `${SOURCE}\n\ndef twice(a):\n    return add(a, a)\n`,
    "tests/test_twice.py": `from calc import twice\n\n\ndef test_${name}():\n    assert twice(4) == 8\n`,
  }),
});

export const pythonFiles = (source: string) => ({
  ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n.pytest_cache/\n",
  [source]: SOURCE,
  "tests/test_add.py": "from calc import add\n\n\ndef test_adds():\n    assert add(2, 3) == 5\n",
});

export const usesExtra = (name: string) => ({
  "tests/test_extra.py": `import extra\n\n\ndef test_${name}():\n    assert extra.VALUE == 42\n`,
});

export async function publishWheel(registry: Registry) {
  await registry.archive("simple/extra/extra-1.0.0-py3-none-any.whl", "zip", {
    "extra.py": "VALUE = 42\n",
    "extra-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1.0.0\n",
    "extra-1.0.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "extra-1.0.0.dist-info/RECORD": ["extra.py", "METADATA", "WHEEL", "RECORD"]
      .map((name, at) => `${at ? "extra-1.0.0.dist-info/" : ""}${name},,\n`)
      .join(""),
  });
}
