import { steadyNow } from '../base/time.ts';
import { DatabaseUnavailable } from '../db/errors.ts';
import type { Ledger } from './ledger.ts';

/** Offers whose reply was lost. Their statements may have started jobs, which nobody is running. */
export class LostOffers {
  /** Each token, with the time until which its statement might still commit. */
  readonly #tokens = new Map<string, number>();
  /** The jobs of the last one have not been looked for yet. */
  hasNew = false;

  constructor(private readonly ledger: Ledger) {}

  /** For a statement that failed. Only a lost connection leaves it unknown whether it committed. */
  add(token: string, error: unknown): void {
    if (!(error instanceof DatabaseUnavailable)) return;
    this.#tokens.set(token, steadyNow() + this.ledger.settings.leaseMs);
    this.hasNew = true;
  }

  async releaseJobs(): Promise<void> {
    if (this.#tokens.size === 0) return;
    const [offers, askedAt] = [[...this.#tokens], steadyNow()];
    const unstarted = await this.ledger.unstartedAttempts(offers.map(([token]) => token));
    if (unstarted.length > 0) await this.ledger.settle(unstarted);
    for (const [token, until] of offers) if (until < askedAt) this.#tokens.delete(token);
    this.hasNew = false;
  }
}
