import type { Ecosystem } from "../ecosystem.ts";

const EXTRA = "example.test/extra";
const SOURCE = `package calc

import "github.com/google/uuid"

var ID = uuid.Nil

func Add(a, b int) int { return a + b }
`;
const testFile = (name: string, value: string, expected: number, imports = "") => `package calc

import "testing"
${imports}
func Test_${name}(t *testing.T) {
	if got := ${value}; got != ${expected} {
		t.Fatalf("got %d, want ${expected}", got)
	}
}
`;

export const go: Ecosystem = {
  name: "go",
  programs: ["go", "zip"],
  files: () => ({
    "go.mod": "module example.test/calc\n\ngo 1.21\n\nrequire github.com/google/uuid v1.6.0\n",
    "calc.go": SOURCE,
    "calc_test.go": testFile("adds", "Add(2, 3)", 5),
  }),
  async publish(registry) {
    const mod = `module ${EXTRA}\n\ngo 1.21\n`;
    await registry.archive(`${EXTRA}/@v/v1.0.0.zip`, "zip", {
      [`${EXTRA}@v1.0.0/go.mod`]: mod,
      [`${EXTRA}@v1.0.0/extra.go`]: "package extra\n\nconst Value = 42\n",
    });
    for (const [name, content] of Object.entries({
      list: "v1.0.0\n",
      "v1.0.0.mod": mod,
      "v1.0.0.info": '{"Version":"v1.0.0"}',
    }))
      registry.folder.write(`${EXTRA}/@v/${name}`, content);
  },
  setUp: "go mod tidy && go test",
  test: "go build -v ./... && go test -v ./...",
  caches: ["go/pkg/mod", ".cache/go-build"],
  source: "calc.go",
  failure: /got -1, want 5/,
  coldBuild: /^github.com\/google\/uuid$/m,
  feature: (name) => ({
    "calc.go": `${SOURCE}\nfunc Twice(a int) int { return Add(a, a) }\n`,
    "twice_test.go": testFile(name, "Twice(4)", 8),
  }),
  install: {
    command: ({ url }) => `GOPROXY=${url} GOSUMDB=off go get ${EXTRA}@v1.0.0`,
    manifests: ["go.mod", "go.sum"],
    use: (name) => ({ "extra_test.go": testFile(name, "extra.Value", 42, `import "${EXTRA}"\n`) }),
  },
};
