// Long work on the processor is cut into slices, between which the event loop serves everybody else.
import { setImmediate as nextLoopPass, setTimeout as sleep } from 'node:timers/promises';

const SLICE_MS = 20;

/** A text of this size can take a slice to parse. */
export const LARGE_BYTES = 64 * 1024;

/** One queue for the process, even with several buses in it, since they share its event loop. */
let slices: Promise<unknown> = Promise.resolve();

/** Await this just before a slice. Slices take turns, and after each the loop is left alone for as long. */
export function nextSlice(): Promise<unknown> {
  const mine = slices.then(() => nextLoopPass());
  slices = mine.then(async () => {
    const startedAt = performance.now();
    await nextLoopPass();
    await sleep(Math.min(performance.now() - startedAt, 10 * SLICE_MS));
  });
  return mine;
}

/** For a loop whose steps are usually quick: `if (slice.isOver()) await slice.next()` before each. */
export class Slice {
  #startedAt = performance.now();

  /** `bytes` is what the coming step will parse. */
  isOver(bytes = 0): boolean {
    return bytes > LARGE_BYTES || performance.now() - this.#startedAt > SLICE_MS;
  }

  async next(): Promise<void> {
    await nextSlice();
    this.#startedAt = performance.now();
  }
}
