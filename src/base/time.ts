/** Node fires a longer timer at once. */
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

let [wall, uptime, steady] = [Date.now(), performance.now(), Date.now()];

/**
 * Milliseconds that never seem to pass more slowly than they do. The wall clock can be set back, and the process's
 * own stands still while its machine is suspended, so this moves on by the greater of their steps.
 */
export function steadyNow(): number {
  const byWall = Date.now() - wall;
  const byUptime = performance.now() - uptime;
  // The wall clock counts whole milliseconds, and rounding alone must not put it ahead.
  steady += byWall > byUptime + 1 ? byWall : byUptime;
  wall += byWall;
  uptime += byUptime;
  return steady;
}
