// Ctrl-Z stops Belay and not a child's command. That may end at any moment of the stop, while the user goes on editing.

const BEAT_MS = 250;

/** They share one listener, since Node warns of more than ten. */
const watchers = new Set<() => void>();

function tellWatchers(): void {
  for (const watcher of watchers) watcher();
}

export interface Span {
  from: number;
  until: number;
}

/** Returns a function that ends the watch, and gives the times during which this process was stopped. */
export function watchSuspensions(): () => Span[] {
  const gaps: Span[] = [];
  let last = Date.now();
  let wasStopped = false;
  const beat = (): void => {
    if (Date.now() - last > 2 * BEAT_MS) gaps.push({ from: last, until: Date.now() });
    last = Date.now();
  };
  const onContinue = (): void => {
    wasStopped = true;
  };
  const timer = setInterval(beat, BEAT_MS).unref();
  watchers.add(onContinue);
  if (watchers.size === 1) process.on("SIGCONT", tellWatchers);
  return () => {
    beat();
    clearInterval(timer);
    watchers.delete(onContinue);
    if (!watchers.size) process.off("SIGCONT", tellWatchers);
    // Without the signal, the process was only busy.
    return wasStopped ? gaps : [];
  };
}
