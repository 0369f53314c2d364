/** Resolves at SIGTERM or SIGINT. Repeats are ignored, since npm and a terminal both pass on one Ctrl-C. */
export function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve());
  });
}
