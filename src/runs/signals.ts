import type { Session } from "./session.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** The listeners of the signal-exit package, which Pi uses, only watch: they act when no one else listens. */
function passiveListeners(): number {
  const emitters = [
    Reflect.get(globalThis, Symbol.for("signal-exit emitter")),
    Reflect.get(process, "__signal_exit_emitter__"),
  ];
  return emitters.reduce((sum: number, emitter?: { count?: number }) => sum + (emitter?.count ?? 0), 0);
}

/**
 * While runs are active, a signal pauses them first. Then it takes its usual course: the host's handler if there is
 * one, else the end of the process. In that case `beforeDeath` is waited for too.
 */
export function pauseOnSignals(session: Session, beforeDeath: () => Promise<void>): void {
  let dying = false;
  const listen = (on: boolean): void => {
    for (const signal of SIGNALS) {
      process.off(signal, handle);
      if (on) process.prependListener(signal, handle);
    }
  };
  const handle = async (signal: NodeJS.Signals): Promise<void> => {
    if (dying) return;
    if (process.listenerCount(signal) - passiveListeners() > 1) return session.pauseAll("shutdown");
    dying = true;
    await Promise.allSettled([session.close(), beforeDeath()]);
    listen(false);
    // A passive listener gets the signal on a later tick. Without a timer, an idle Pi would exit with 0 before that.
    setTimeout(() => {}, 1000);
    process.kill(process.pid, signal);
  };
  session.on("busy", (busy) => listen(busy || dying));
}
