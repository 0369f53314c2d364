// An access token that all of a connector's sends share.
import { steadyNow } from '../base/clock.ts';
import type { Outcome } from '../outbound/outcome.ts';

const MAX_MARGIN_MS = 60_000;

export interface Token {
  value: string;
  lifetimeMs: number;
}

/** In place of a token, the outcome of every send that needed it. */
export type Granted = Token | Outcome;

export class Tokens {
  #current: { token: Token; renewAt: number } | undefined;
  #asking: Promise<Granted> | undefined;

  constructor(private readonly ask: () => Promise<Granted>) {}

  /** Sends that need a new token at the same moment wait for one request. */
  async get(): Promise<Granted> {
    if (this.#current && steadyNow() < this.#current.renewAt) return this.#current.token;
    this.#asking ??= this.#renew().finally(() => {
      this.#asking = undefined;
    });
    const granted = await this.#asking;
    return 'value' in granted ? granted : { ...granted };
  }

  /** A late refusal of an earlier token leaves its successor alone. */
  drop(token: Token): void {
    if (this.#current?.token === token) this.#current = undefined;
  }

  async #renew(): Promise<Granted> {
    const askedAt = steadyNow();
    const granted = await this.ask();
    if ('value' in granted) {
      const { lifetimeMs } = granted;
      this.#current = { token: granted, renewAt: askedAt + lifetimeMs - Math.min(lifetimeMs / 4, MAX_MARGIN_MS) };
    }
    return granted;
  }
}
