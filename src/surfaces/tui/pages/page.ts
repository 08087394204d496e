import type { RunRecord } from "../../../store/record.ts";
import type { Body, Hint } from "../frame.ts";
import type { Paint } from "../row.ts";

/** What the live view shows about one run, in the place of the list. */
export interface Page {
  readonly title: string;
  /** The step that it is about, which `retry` goes back to. */
  readonly step?: number;
  /** The files that are chosen, to which `apply` is then held. */
  readonly files?: readonly string[];
  /** Reads the page again if it has changed, and says whether it did. */
  read(record: RunRecord): Promise<boolean>;
  move(by: number): void;
  /** Takes a key of its own, and says whether it was one. */
  press?(key: string): boolean;
  hints(): Hint[];
  draw(width: number, height: number, paint: Paint): Body;
  invalidate?(): void;
}
