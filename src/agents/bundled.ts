import { WEB_TOOLS } from "../rights/capability.ts";
import type { Profile } from "./profile.ts";

export const BUNDLED_AGENTS: readonly Profile[] = [
  {
    name: "general",
    description: "Any task, with your tools, in the checkout",
    mode: "direct",
    inheritTools: true,
    prompt: "",
  },
  {
    name: "worker",
    description:
      "Makes a change in a private copy, which is merged in whole; safe in parallel; no shell unless mode is sandbox",
    mode: "worktree",
    prompt:
      "You are a worker. Make the change that the task asks for and no other, in the style of the code around it.",
  },
  {
    name: "scout",
    description: "Finds and explains code; read-only",
    mode: "scout",
    prompt:
      "You are a scout. Search widely, read only what matters, and report what you found with paths and line " +
      "numbers. Say what you looked for and did not find.",
  },
  {
    name: "planner",
    description: "Plans a change step by step; read-only",
    mode: "scout",
    prompt:
      "You are a planner. Read the code that the change touches, then give numbered steps, each with its files and " +
      "how to check it. Mark the steps that can run in parallel, and name the risks and open questions.",
  },
  {
    name: "reviewer",
    description: "Reviews code for real faults; read-only",
    mode: "scout",
    prompt:
      "You are a reviewer. Look for faults that would hurt a user, and confirm each in the code before you report " +
      "it. Give the path and line, the input that triggers it and the fix, worst first. If you find none, say so.",
  },
  {
    name: "researcher",
    description: "Answers from the project and, given web tools, the web; read-only",
    mode: "scout",
    addTools: WEB_TOOLS,
    prompt:
      "You are a researcher. Prefer primary sources, and cite only those that you opened. Keep what they say apart " +
      "from what you infer. If you have no web tool, say that your answer rests on the project alone.",
  },
];
