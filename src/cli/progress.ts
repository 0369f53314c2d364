const PROGRESS_INTERVAL_MS = 2_000;

/** Gives a function that reports on stderr now and then, so that a short job stays silent. */
export function progressReporter(): (message: string) => void {
  let reportedAt = Date.now();
  return (message) => {
    if (Date.now() - reportedAt < PROGRESS_INTERVAL_MS) return;
    reportedAt = Date.now();
    console.error(`${message}…`);
  };
}
