import { hash } from "node:crypto";
import type { Ecosystem } from "../ecosystem.ts";

const SOURCE = `pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

pub fn show(a: i32) -> String {
    itoa::Buffer::new().format(a).to_owned()
}
`;
const manifest = (name: string) => `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`;
const testFile = (name: string, value: string, expected: number) =>
  `#[test]\nfn ${name}() {\n    assert_eq!(${value}, ${expected});\n}\n`;

export const cargo: Ecosystem = {
  name: "cargo",
  programs: ["cargo"],
  files: ({ url }) => ({
    ".gitignore": "/target\n",
    ".cargo/config.toml": `[registries.local]\nindex = "sparse+${url}/"\n`,
    "Cargo.toml": `${manifest("calc")}\n[dependencies]\nitoa = "1"\n`,
    "src/lib.rs": SOURCE,
    "tests/add.rs": testFile("adds", "calc::add(2, 3)", 5),
  }),
  async publish(registry) {
    const bytes = await registry.archive("extra-1.0.0.crate", "tar.gz", {
      "extra-1.0.0/Cargo.toml": manifest("extra"),
      "extra-1.0.0/src/lib.rs": "pub const VALUE: i32 = 42;\n",
    });
    const entry = { name: "extra", vers: "1.0.0", deps: [], features: {}, cksum: hash("sha256", bytes) };
    registry.folder.write("ex/tr/extra", `${JSON.stringify(entry)}\n`);
    registry.folder.write("config.json", JSON.stringify({ dl: `${registry.url}/{crate}-{version}.crate` }));
  },
  setUp: "cargo fetch",
  test: "cargo test",
  caches: [".cargo"],
  source: "src/lib.rs",
  failure: /left: -1\s+right: 5/,
  coldBuild: /Compiling itoa/,
  feature: (name) => ({
    "src/lib.rs": `${SOURCE}\npub fn twice(a: i32) -> i32 {\n    add(a, a)\n}\n`,
    "tests/twice.rs": testFile(name, "calc::twice(4)", 8),
  }),
  install: {
    command: () => "cargo add --registry local extra && cargo fetch",
    manifests: ["Cargo.toml", "Cargo.lock"],
    use: (name) => ({ "tests/extra.rs": testFile(name, "extra::VALUE", 42) }),
  },
};
