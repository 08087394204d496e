import type { Ecosystem } from "../ecosystem.ts";

const json = (value: object) => `${JSON.stringify(value, null, 4)}\n`;
const source = (more = "") =>
  `<?php\nnamespace Calc;\n\nclass Calc {\n    static function add($a, $b) { return \\whole($a + $b); }\n${more}}\n`;
const testFile = (name: string, value: string, expected: number) => ({
  [`tests/${name}.php`]: `<?php\ncheck("${name}", ${value}, ${expected});\n`,
});
const RUNNER = `<?php
require __DIR__ . "/vendor/autoload.php";

function check($name, $got, $want) {
    echo "$name: got $got, want $want\\n";
    if ($got !== $want) exit(1);
}
foreach (glob(__DIR__ . "/tests/*.php") as $file) require $file;
`;

/** Its dependency lies beside the checkout, and Composer links to it. */
export const composer: Ecosystem = {
  name: "composer",
  programs: ["composer", "php", "zip"],
  files: ({ url }) => ({
    "../numbers/composer.json": json({ name: "local/numbers", version: "1.0.0", autoload: { files: ["whole.php"] } }),
    "../numbers/whole.php": "<?php\nfunction whole($value) { return (int) $value; }\n",
    ".gitignore": "/vendor/\n",
    "composer.json": json({
      name: "local/calc",
      version: "1.0.0",
      repositories: [{ type: "path", url: "../numbers" }, { type: "composer", url }, { "packagist.org": false }],
      require: { "local/numbers": "1.0.0" },
      autoload: { "psr-4": { "Calc\\": "src/" } },
      scripts: { test: "@php test.php" },
      config: { "secure-http": false },
    }),
    "src/Calc.php": source(),
    "test.php": RUNNER,
    ...testFile("adds", "Calc\\Calc::add(2, 3)", 5),
  }),
  async publish(registry) {
    const about = { name: "local/extra", version: "1.0.0", autoload: { files: ["extra.php"] } };
    await registry.archive("extra.zip", "zip", {
      "composer.json": json(about),
      "extra.php": "<?php\nconst EXTRA = 42;\n",
    });
    const dist = { type: "zip", url: `${registry.url}/extra.zip` };
    registry.folder.write("packages.json", json({ packages: { "local/extra": { "1.0.0": { ...about, dist } } } }));
  },
  setUp: "composer install --no-interaction",
  test: "composer test --no-interaction",
  caches: [".cache/composer"],
  source: "src/Calc.php",
  failure: /got -1, want 5/,
  feature: (name) => ({
    "src/Calc.php": source("    static function twice($a) { return self::add($a, $a); }\n"),
    ...testFile(name, "Calc\\Calc::twice(4)", 8),
  }),
  install: {
    command: () => "composer require --no-interaction --no-audit local/extra",
    manifests: ["composer.json", "composer.lock"],
    use: (name) => testFile(name, "EXTRA", 42),
  },
};
