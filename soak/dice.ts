import { createHash } from "node:crypto";

/** Random choices that follow from a seed. */
export class Dice {
  readonly #seed: number;
  #throws = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    const value = createHash("sha256")
      .update(`${this.#seed} ${this.#throws++}`)
      .digest()
      .readUInt32BE();
    return least + (value % (most - least + 1));
  }

  oneIn(times: number): boolean {
    return this.between(1, times) === 1;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }

  several<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.between(least, most) }, (_, index) => make(index));
  }
}
