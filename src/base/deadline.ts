/** A longer timer fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export class DeadlinePassed extends Error {
  readonly code = 'timeout';

  constructor(timeoutMs: number) {
    super(`timed out after ${timeoutMs} ms`);
  }
}

/** Runs work that we cannot stop. At the deadline its signal aborts, and we stop waiting for it. */
export async function withDeadline<Result>(
  timeoutMs: number,
  work: (signal: AbortSignal) => Result | Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const passed = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => {
      const error = new DeadlinePassed(timeoutMs);
      reject(error);
      controller.abort(error);
    }, timeoutMs);
  });
  try {
    return await Promise.race([work(controller.signal), passed]);
  } finally {
    clearTimeout(timer);
  }
}
