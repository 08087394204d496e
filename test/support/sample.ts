import { inject } from "vitest";

/** All of `cases` in an exhaustive suite. In `npm test`, the first and then one in every `stride`. */
export const sample = <T>(cases: readonly T[], stride = cases.length) =>
  cases.filter((_, index) => inject("exhaustive") || index % stride === 0);
