// Long work on the processor is cut into slices, between which the event loop serves everybody else.
// There is one queue for the process, even with several buses in it, since they share its event loop.
import { setImmediate as nextLoopPass, setTimeout as sleep } from 'node:timers/promises';

const SLICE_MS = 20;
const MAX_REST_MS = 200;

/** A text of this size can take a slice to parse. */
export const LARGE_BYTES = 64 * 1024;

const waiting = new Map<string, (() => void)[]>();
let isServing = false;
/** Spent in `countCpuTime` work, since the last rest and in this pass of the loop. */
let [owedMs, thisPassMs] = [0, 0];

/**
 * Await this just before a slice, and not inside a transaction. Holders, who are usually tenants, take turns.
 * After each slice the loop is left alone for as long as that took.
 */
export function nextSlice(holder: string): Promise<void> {
  return new Promise((resolve) => {
    const queue = waiting.get(holder) ?? [];
    waiting.set(holder, queue);
    queue.push(resolve);
    if (!isServing) void serve();
  });
}

async function serve(): Promise<void> {
  isServing = true;
  // A Map visits a key again if it is deleted and set again, so a holder with more work goes behind the others.
  for (const [holder, queue] of waiting) {
    await nextLoopPass();
    const startedAt = performance.now();
    queue.shift()?.();
    await nextLoopPass();
    const restMs = Math.min(Math.max(performance.now() - startedAt, owedMs), MAX_REST_MS);
    owedMs = 0;
    await sleep(restMs);
    waiting.delete(holder);
    if (queue.length > 0) waiting.set(holder, queue);
  }
  isServing = false;
}

/** Runs work that cannot wait for a slice, and counts its time, so that the next rest between slices is as long. */
export function countCpuTime<Result>(work: () => Result): Result {
  const startedAt = performance.now();
  try {
    return work();
  } finally {
    const spentMs = performance.now() - startedAt;
    if (thisPassMs === 0) setImmediate(endPass);
    owedMs += spentMs;
    thisPassMs += spentMs;
  }
}

function endPass(): void {
  thisPassMs = 0;
}

/** For many small pieces of work: runs one at once, unless it is large or this pass of the loop has used a whole slice. */
export async function runInSlice<Result>(holder: string, bytes: number, work: () => Result): Promise<Result> {
  if (bytes > LARGE_BYTES || thisPassMs > SLICE_MS) await nextSlice(holder);
  return countCpuTime(work);
}

/** For a loop whose steps are usually quick: `if (slice.isOver()) await slice.next(holder)` before each. */
export class Slice {
  #startedAt = performance.now();

  /** `bytes` is what the coming step will parse. */
  isOver(bytes = 0): boolean {
    return bytes > LARGE_BYTES || performance.now() - this.#startedAt > SLICE_MS;
  }

  async next(holder: string): Promise<void> {
    await nextSlice(holder);
    this.#startedAt = performance.now();
  }
}
