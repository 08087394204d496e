import type { ProfileRights } from "../rights/grant.ts";

export interface Profile extends ProfileRights {
  name: string;
  description: string;
  /** Added to the child's system prompt. */
  prompt: string;
}
