import type { ProjectCode } from "../../contract/project-code.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { Parent } from "../../drivers/child.ts";
import { isApproved, recordApproval } from "../../store/approvals.ts";
import type { Store } from "../../store/store.ts";
import { inert, oneLine } from "../../text/plain.ts";

/** Pi trusts a project unasked where it sees nothing of its own, so code from one needs the user's word, once. */
export async function approve(
  store: Store,
  parent: Parent,
  codes: readonly ProjectCode[],
  given = false,
): Promise<void> {
  for (const code of codes) {
    if (isApproved(store, code)) continue;
    const { file, what, content } = code;
    if (!given && !(await parent.confirm(inert(`Belay: allow the ${what} of ${file} to run?`), inert(content)))) {
      throw new Refusal(
        `${file} has a ${what} that runs code, and is not approved as it now stands: ${oneLine(content.replace(/^sha256 \w+\n/, ""), 200)}\n` +
          'Only the user can approve it: when Pi asks, or with --approve on the "belay" command.',
      );
    }
    recordApproval(store, code);
  }
}
