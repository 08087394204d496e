// Claims that must fail, to show that the check and its caps can.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { claim } from "../claim.ts";

export const claims = {
  "is false": claim({ inputs: fc.nat(), holds: (number) => assert.ok(number < 10) }),
  backtracks: claim({ inputs: fc.constant(`${"a".repeat(60)}!`), holds: (text) => /^(a+)+$/.test(text) }),
  hoards: claim({
    inputs: fc.constant(1000),
    holds(length) {
      for (const kept = []; ; ) kept.push(new Array(length).fill(0));
    },
  }),
};
