// One attempt at a broker: its deadlines, and what a failure means before and after the message is written.
import { DeadlinePassed } from '../../base/time.ts';
import { LeaseLost, type Outcome, outcomeOfError } from '../../outbound/outcome.ts';

export interface Attempt {
  /** Aborts when time has run out. */
  signal: AbortSignal;
  timeoutMs: number;
  /** Call this in the same tick in which the message's first byte is written. If it throws, write nothing. */
  start(): void;
}

export async function runAttempt(
  { timeoutMs, mayStart }: { timeoutMs: number; mayStart?(): boolean },
  work: (attempt: Attempt) => Promise<Outcome>,
): Promise<Outcome> {
  const controller = new AbortController();
  const { signal } = controller;
  const abortAfter = (ms: number): NodeJS.Timeout => setTimeout(() => controller.abort(new DeadlinePassed(ms)), ms);
  // A message written just before the deadline would be parked, so half of the time is reserved for the reply.
  const [startTimer, endTimer] = [abortAfter(Math.ceil(timeoutMs / 2)), abortAfter(timeoutMs)];
  let started = false;

  function start(): void {
    signal.throwIfAborted();
    if (mayStart?.() === false) throw new LeaseLost();
    clearTimeout(startTimer);
    started = true;
  }

  try {
    return await new Promise<Outcome>((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      work({ signal, timeoutMs, start }).then(resolve, reject);
    });
  } catch (error) {
    // The work may still be running, and must not start to write after "not sent" has been reported.
    controller.abort(error);
    return outcomeOfError(error, started);
  } finally {
    clearTimeout(startTimer);
    clearTimeout(endTimer);
  }
}
