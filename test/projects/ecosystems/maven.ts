import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Ecosystem } from "../ecosystem.ts";

const PATH = "src/main/java/Calc.java";
const source = (more = "") => `public class Calc {\n  static int add(int a, int b) { return a + b; }\n${more}}\n`;
const testFile = (name: string, value: string, expected: number) => ({
  [`src/test/java/Test_${name}.java`]: `public class Test_${name} {
  @org.junit.Test public void holds() { org.junit.Assert.assertEquals(${expected}, ${value}); }
}
`,
});
const id = (group: string, name: string, version: string) =>
  `<groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version>`;
const pom = (body: string) => `<project>\n<modelVersion>4.0.0</modelVersion>\n${body}\n</project>\n`;
const EXTRA = id("test.example", "extra", "1.0.0");

export const maven: Ecosystem = {
  name: "maven",
  programs: ["mvn", "javac", "jar"],
  files: () => ({
    // Java takes the home folder from the account, not from HOME.
    "../home/.mavenrc": 'MAVEN_OPTS="-Duser.home=$HOME -XX:TieredStopAtLevel=1 $MAVEN_OPTS"\n',
    ".gitignore": "target/\n",
    "pom.xml": pom(`${id("test.example", "calc", "1.0.0")}
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies>
<dependency>${id("junit", "junit", "4.13.2")}<scope>test</scope></dependency>
</dependencies>`),
    [PATH]: source(),
    ...testFile("adds", "Calc.add(2, 3)", 5),
  }),
  async publish(registry) {
    const built = await registry.build(
      { "Extra.java": "public class Extra { public static int value() { return 42; } }\n", pom: pom(EXTRA) },
      "javac Extra.java && jar cf jar Extra.class",
    );
    for (const kind of ["jar", "pom"]) {
      const [path, bytes] = [`test/example/extra/1.0.0/extra-1.0.0.${kind}`, readFileSync(built.path(kind))];
      registry.folder.write(path, bytes);
      registry.folder.write(`${path}.sha1`, hash("sha1", bytes));
    }
  },
  setUp: "mvn --batch-mode test",
  test: "mvn --batch-mode test",
  caches: [".m2"],
  source: PATH,
  failure: /expected:<5> but was:<-1>/,
  feature: (name) => ({
    [PATH]: source("  static int twice(int a) { return add(a, a); }\n"),
    ...testFile(name, "Calc.twice(4)", 8),
  }),
  install: {
    command({ url }) {
      const repository = `<repositories><repository><id>local-test</id><url>${url}</url></repository></repositories>`;
      const edit = `s|</dependencies>|<dependency>${EXTRA}</dependency>&${repository}|`;
      return `sed '${edit}' pom.xml > pom.new && mv pom.new pom.xml && mvn --batch-mode compile`;
    },
    manifests: ["pom.xml"],
    use: (name) => testFile(name, "Extra.value()", 42),
  },
};
