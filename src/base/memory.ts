import { Budget } from './budget.ts';

export const MIB = 2 ** 20;

/** The most that a byte of JSON takes once parsed, as in `[{},{},…]`. */
export const PARSED_PER_BYTE = 24;

/**
 * All the bytes that a bus may have in flight. It is in parts so that work which holds one may wait for another:
 * a send calls the host, which publishes.
 */
export class MemoryBudget {
  /** The text of requests and publishes. Each is copied a few times on its way to the database. */
  readonly requests = new Budget(40 * MIB);
  /** Events that are being dispatched, parsed. */
  readonly dispatch = new Budget(128 * MIB);
  /** Large bodies, and what is rendered from them, until the receiver has answered. */
  readonly sends = new Budget(96 * MIB);
  /** Instances' histories, while they are worked out. */
  readonly histories = new Budget(128 * MIB);
  /** Calls of node listeners and `bus.on` handlers. */
  readonly runningCalls = new Budget(32 * MIB);
  readonly waitingCalls = new Budget(56 * MIB);
}
