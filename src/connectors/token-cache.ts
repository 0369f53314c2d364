// Caches the access token that all of a connector's sends share.
import { steadyNow } from '../base/time.ts';
import type { Outcome } from '../outbound/outcome.ts';

const MAX_MARGIN_MS = 60_000;

export interface Token {
  value: string;
  lifetimeMs: number;
}

/** A token, or else the outcome to report for every send that needed one. */
export type TokenResult = Token | Outcome;

export class TokenCache {
  #current: { token: Token; renewAt: number } | undefined;
  #renewing: Promise<TokenResult> | undefined;

  constructor(private readonly request: () => Promise<TokenResult>) {}

  /** Sends that need a new token at the same moment wait for one request. */
  async get(): Promise<TokenResult> {
    if (this.#current && steadyNow() < this.#current.renewAt) return this.#current.token;
    this.#renewing ??= this.#renew().finally(() => {
      this.#renewing = undefined;
    });
    const result = await this.#renewing;
    // Each send gets its own copy of a failure, because callers change outcomes in place.
    return 'value' in result ? result : { ...result };
  }

  /** Drops the token only if it is still current, so that a late refusal of an old token keeps the new one. */
  drop(token: Token): void {
    if (this.#current?.token === token) this.#current = undefined;
  }

  async #renew(): Promise<TokenResult> {
    const requestedAt = steadyNow();
    const result = await this.request();
    if ('value' in result) {
      const { lifetimeMs } = result;
      this.#current = { token: result, renewAt: requestedAt + lifetimeMs - Math.min(lifetimeMs / 4, MAX_MARGIN_MS) };
    }
    return result;
  }
}
