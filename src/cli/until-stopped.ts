/** Resolves at SIGTERM or SIGINT. Repeats are ignored, since npm and a terminal both pass on one Ctrl-C. */
export function untilStopped(...otherSignals: NodeJS.Signals[]): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', ...otherSignals]) process.on(signal, () => resolve());
  });
}
