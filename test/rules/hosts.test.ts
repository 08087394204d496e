import * as fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_SANDBOX, narrowerSandbox, requestedSandbox, sandbox } from "../../src/config/sandbox.ts";
import { allowsHost, commonNetwork, hostOf, upstreamProxy } from "../../src/rules/rights/hosts.ts";

const read = (network: unknown) => sandbox({ network }, "sandbox").network;

test("a list reads as people write it", () => {
  const written = [" Files.Example.TEST. ", "*.Example.test:0443", "bücher.test", "10.0.0.7", "[FD00:0::1]:8080"];
  const clean = ["files.example.test", "*.example.test:443", "xn--bcher-kva.test", "10.0.0.7", "[fd00::1]:8080"];

  expect([written, written.join(","), JSON.stringify(written)].map(read)).toEqual([clean, clean, clean]);
  expect(read(["127.0.0.1:4873", "LOCALHOST:4873", "[::1]:4873"])).toEqual(["localhost:4873"]);
  expect([[], " Yes ", false].map(read)).toEqual([[], true, false]);
});

test.for([
  ["ture", "true, false or a list of hosts"],
  [{ hosts: [] }, "true, false or a list of hosts"],
  [[true], "a list of names"],
  [["*"], 'set "network" to true'],
  [["localhost"], "port by port"],
  [["127.0.0.1:80"], "port by port"],
  ...[
    "https://a.test",
    "a.test/x",
    "me@a.test",
    "a.*.test",
    "*a.test",
    "*.",
    "*.1.2",
    "a b",
    "a.test:0",
    "a.test:65536",
    "a.test:1:2",
    "a.test:",
    "10.0.0.0/8",
  ].map((rule) => [[rule], `lists "${rule}", which is not a host`]),
])("%j is refused as a network", ([network, message]) => {
  expect(() => read(network)).toThrow(message as string);
});

test.for([
  ["a.test", "A.test.", 8080, true],
  ["a.test", "b.a.test", 443, false],
  ["a.test:443", "a.test", 4430, false],
  ["*.a.test", "c.b.a.test", 443, true],
  ["*.a.test", "a.test", 443, false],
  ["*.a.test", "ba.test", 443, false],
  ["*.a.test", "b.a.test.other.test", 443, false],
  ["localhost:4873", "[::1]", 4873, true],
  ["localhost:4873", "127.0.0.2", 4873, false],
] as const)("%s against %s:%i allows: %s", ([rule, name, port, allowed]) => {
  expect(allowsHost(read([rule]), hostOf(name, port) as string)).toBe(allowed);
});

test("a name that a command makes up is never taken for a rule, or shown", () => {
  expect(["*.a.test", "a.test\u001b[2J", "a%2e.test", "", "a".repeat(300)].map((name) => hostOf(name, 443))).toEqual(
    Array(5).fill(undefined),
  );
  expect(hostOf("a.test", 0)).toBeUndefined();
});

const name = fc.array(fc.constantFrom("a", "b"), { maxLength: 2 }).map((labels) => [...labels, "test"].join("."));
const rule = fc
  .tuple(fc.constantFrom("", "*."), name, fc.constantFrom("", ":80", ":443"))
  .map((parts) => parts.join(""));
const network = fc.oneof({ arbitrary: fc.array(rule, { maxLength: 4 }), weight: 4 }, fc.boolean());
const host = fc.tuple(name, fc.constantFrom(80, 443, 22)).map((parts) => parts.join(":"));

test("a worker allows exactly the hosts that it and the user both allow", async () => {
  const property = fc.property(network, network, host, (workers, users, tried) => {
    const sent = JSON.parse(JSON.stringify(requestedSandbox({ ...DEFAULT_SANDBOX, network: users })));
    const both = narrowerSandbox({ ...DEFAULT_SANDBOX, network: workers }, sent).network;
    expect(allowsHost(both, tried)).toBe(allowsHost(workers, tried) && allowsHost(users, tried));
    // All that an older worker reads.
    expect(sent.network).toBe(users === true);
  });
  await fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(commonNetwork(["*.a.test"], ["*.test:443"])).toEqual(["*.a.test:443"]);
});

test("the user's own proxy serves every host but the loopback and those in no_proxy", () => {
  const env = {
    HTTPS_PROXY: "proxy.test:3128",
    all_proxy: "socks5://other.test",
    no_proxy: "corp.test, .lab.test:443",
  };
  const hosts = ["a.test:443", "lab.test:8443", "corp.test:443", "x.corp.test:443", "x.lab.test:443", "localhost:4873"];

  expect(hosts.filter((tried) => upstreamProxy(env, "https", tried) === "http://proxy.test:3128")).toEqual(
    hosts.slice(0, 2),
  );
  expect(upstreamProxy(env, "http", "a.test:80")).toBe("socks5://other.test");
  expect(upstreamProxy({ ...env, no_proxy: "*" }, "http", "a.test:80")).toBeUndefined();
  expect(upstreamProxy({}, "http", "a.test:80")).toBeUndefined();
});
