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
    const result = await this.renew();
    // Each send gets its own copy of a failure, because callers change outcomes in place.
    return 'value' in result ? result : { ...result };
  }

  /** The current token stays in use until a new one has come, and also if none does. */
  renew(): Promise<TokenResult> {
    this.#renewing ??= this.#requestAndKeep().finally(() => {
      this.#renewing = undefined;
    });
    return this.#renewing;
  }

  isCurrent(token: Token): boolean {
    return this.#current?.token === token;
  }

  /** Drops the token only if it is still current, so that a late refusal of an old token keeps the new one. */
  drop(token: Token): void {
    if (this.isCurrent(token)) this.#current = undefined;
  }

  async #requestAndKeep(): Promise<TokenResult> {
    const requestedAt = steadyNow();
    const result = await this.request();
    if ('value' in result) {
      const { lifetimeMs } = result;
      this.#current = { token: result, renewAt: requestedAt + lifetimeMs - Math.min(lifetimeMs / 4, MAX_MARGIN_MS) };
    }
    return result;
  }
}
