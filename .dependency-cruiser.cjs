// Imports point down only. docs/architecture.md draws the same layers.
const layers = [
  ["surfaces"],
  ["api", "doctor", "schedules", "worker"],
  ["workflows"],
  ["runs"],
  ["guards"],
  ["pi"],
  ["drivers", "agents"],
  ["landing"],
  ["work"],
  ["git", "exec", "audit"],
  ["store", "config", "reports", "testing"],
  ["base"],
  ["rules"],
  ["contract"],
  ["text"],
];
const folders = (names) => `^src/(${names.join("|")})/`;

module.exports = {
  forbidden: [
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    {
      name: "every-folder-has-a-layer",
      severity: "error",
      from: {},
      to: { path: "^src/", pathNot: folders(layers.flat()) },
    },
    ...layers.map((layer, depth) => ({
      name: `${layer.join("-")}-point-down`,
      severity: "error",
      from: { path: folders(layer) },
      to: { path: folders(layers.slice(0, depth + 1).flat()), pathNot: "^src/$1/" },
    })),
    {
      name: "runs-are-reached-through-their-service",
      from: { path: folders(["surfaces", "api", "schedules", "worker", "workflows"]) },
      to: { path: ["^src/runs/(?!service\\.ts)", "^src/landing/"] },
      severity: "error",
    },
    {
      name: "the-remote-driver-is-chosen-in-one-place",
      from: { pathNot: "^src/(drivers/remote/|drivers/choose|worker/|doctor/)" },
      to: { path: "^src/drivers/remote/" },
      severity: "error",
    },
    {
      name: "rules-are-pure",
      comment: "No I/O, no clock, no Pi. The package diff is pure too.",
      severity: "error",
      from: { path: folders(layers.slice(-3).flat()) },
      to: { pathNot: ["^src/", "^node_modules/diff/"] },
    },
    {
      name: "pi-comes-from-the-host",
      comment: "Importing Pi's code would load a second copy of it. Only its types may be imported.",
      severity: "error",
      from: {},
      to: { path: "@earendil-works/", dependencyTypesNot: ["type-only"] },
    },
    {
      name: "only-what-runs-inside-pi-knows-its-types",
      severity: "error",
      from: { pathNot: folders(["pi", "surfaces", "api", "guards"]) },
      to: { path: "@earendil-works/" },
    },
  ],
  options: {
    tsPreCompilationDeps: true,
    doNotFollow: { path: "node_modules" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
