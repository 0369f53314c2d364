// What the inbox shows. It is always read whole from the bus, so pushes that are missed or out of order do no harm.
import type { InboxProperties } from '../inbox.js';
import { Client, type ClientOptions, SignedOut } from './client.ts';
import { Pushes } from './pushes.ts';
import type { Card, InboxItem, Page, Preferences } from './types.ts';

export const PAGE_SIZE = 20;
const RETRY_MS = 5_000;
/** A browser cannot tell a quiet socket from one that has died silently, so it also reads without being told to. */
const POLL_MS = 60_000;
/** Lets the several pushes of one event cause one more reading, and bounds the load of a burst. */
const REST_MS = 150;

export type View = Pick<InboxProperties, 'tab' | 'page'>;

export interface Contents {
  cards: Page<Card> & { waitingCount: number };
  notifications: Page<InboxItem> & { unreadCount: number };
  preferences: Preferences;
}

export function countPages({ total }: Page<unknown>): number {
  return Math.max(1, Math.ceil(total / PAGE_SIZE));
}

export class Store {
  /** Kept while the bus cannot be reached, but not once the person is signed out. */
  contents: Contents | undefined;
  /** Why the last reading failed. */
  error: Error | undefined;

  readonly #client: Client;
  readonly #pushes: Pushes;
  readonly #stopped = new AbortController();
  #timer: number | undefined;
  #lastReading: Promise<unknown> = Promise.resolve();
  #nextReading: Promise<void> | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: ClientOptions & View,
    private readonly onChange: () => void,
  ) {
    this.#client = new Client(options);
    this.#pushes = new Pushes(this.#client, () => this.refresh());
  }

  start(): void {
    const { signal } = this.#stopped;
    addEventListener('online', () => this.reconnect(), { signal });
    document.addEventListener('visibilitychange', () => document.hidden || this.refresh(), { signal });
    this.reconnect();
  }

  stop(): void {
    this.#stopped.abort();
    this.#pushes.close();
    clearTimeout(this.#timer);
  }

  reconnect(): void {
    this.#pushes.connect();
    void this.refresh();
  }

  /** React gives a new function at every render, so this must not disturb an inbox that works. */
  useNewTokenSource(): void {
    this.#client.forgetToken();
    if (this.error instanceof SignedOut) this.reconnect();
  }

  /** Resolves after a reading that began after this call. Readings take turns, so an old one never replaces a newer. */
  refresh(): Promise<void> {
    this.#nextReading ??= this.#lastReading.then(() => {
      this.#nextReading = undefined;
      const reading = this.#read();
      this.#lastReading = reading.then(() => new Promise((resolve) => setTimeout(resolve, REST_MS)));
      return reading;
    });
    return this.#nextReading;
  }

  /** Also reads after a failure, which may itself have changed a card. */
  async post<Data>(path: string, body?: object): Promise<Data> {
    try {
      return await this.#client.call<Data>('POST', path, body);
    } finally {
      void this.refresh();
    }
  }

  /** Changes are sent in the order in which they were made. Resolves once `contents` has this one. */
  async savePreferences(change: Preferences): Promise<void> {
    const write = this.#lastWrite.then(() => this.#client.call('PUT', 'preferences', change));
    this.#lastWrite = write.catch(() => undefined);
    await write;
    await this.refresh();
  }

  async #read(): Promise<void> {
    if (this.#stopped.signal.aborted) return;
    const { tab, page } = this.options;
    const paging = (list: View['tab']): string => `page=${tab === list ? page : 1}&pageSize=${PAGE_SIZE}`;
    try {
      const [cards, notifications, preferences] = await Promise.all([
        this.#client.call<Contents['cards']>('GET', `cards?waitingFirst=true&${paging('cards')}`),
        this.#client.call<Contents['notifications']>('GET', `notifications?${paging('notifications')}`),
        this.#client.call<Preferences>('GET', 'preferences'),
      ]);
      [this.contents, this.error] = [{ cards, notifications, preferences }, undefined];
    } catch (error) {
      this.error = error as Error;
      if (error instanceof SignedOut) this.contents = undefined;
    }
    if (this.#stopped.signal.aborted) return;
    clearTimeout(this.#timer);
    const isWorthRetrying = this.error && !(this.error instanceof SignedOut);
    this.#timer = window.setTimeout(() => this.refresh(), isWorthRetrying ? RETRY_MS : POLL_MS);
    this.onChange();
  }
}
