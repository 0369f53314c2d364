// What the inbox shows. It is always read whole from the bus, so pushes that are missed or out of order do no harm.
import type { InboxProperties } from '../inbox.js';
import { Client, type ClientOptions, SignedOut } from './client.ts';
import { translator } from './language.ts';
import { Pushes } from './pushes.ts';
import type { Card, InboxItem, Page, Preferences } from './types.ts';

export const PAGE_SIZE = 20;
const RETRY_MS = 5_000;
/** A browser cannot tell a quiet socket from one that has died silently, so it also reads without being told to. */
const POLL_MS = 60_000;
/** Lets the several pushes of one event cause one more reading, and bounds the load of a burst. */
const REST_MS = 150;
/** React gives a new `getToken` at every render, so new ones cause a reading no more often than this. */
const NEW_SOURCE_REST_MS = 5_000;

export type View = Pick<InboxProperties, 'tab' | 'page'>;

export interface Contents {
  cards: Page<Card> & { waitingCount: number };
  notifications: Page<InboxItem> & { unreadCount: number; owner: string };
  preferences: Preferences;
}

export function countPages({ total }: Page<unknown>): number {
  return Math.max(1, Math.ceil(total / PAGE_SIZE));
}

/** Belongs to the person of its first reading. It shows and changes nothing of anybody else's. */
export class Store {
  /** Kept while the bus cannot be reached, but not once the person is signed out. */
  contents: Contents | undefined;
  /** Why the last reading failed. */
  error: Error | undefined;

  readonly #client: Client;
  readonly #pushes: Pushes;
  readonly #stopped = new AbortController();
  #owner: string | undefined;
  #timer: number | undefined;
  #newSourceTimer: number | undefined;
  #newSourceReadAt = Number.NEGATIVE_INFINITY;
  #lastReading: Promise<unknown> = Promise.resolve();
  #nextReading: Promise<void> | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: ClientOptions & View,
    private readonly onChange: () => void,
    private readonly onOtherPerson: () => void,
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
    clearTimeout(this.#newSourceTimer);
  }

  reconnect(): void {
    this.#pushes.connect();
    void this.refresh();
  }

  /** The new `getToken` may be another person's. */
  useNewTokenSource(): void {
    const read = (): void => {
      [this.#newSourceTimer, this.#newSourceReadAt] = [undefined, performance.now()];
      if (this.error instanceof SignedOut) this.reconnect();
      else void this.refresh();
    };
    this.#newSourceTimer ??= window.setTimeout(read, this.#newSourceReadAt + NEW_SOURCE_REST_MS - performance.now());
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

  post<Data>(path: string, body?: object): Promise<Data> {
    return this.#write('POST', path, body);
  }

  /** Changes are sent in the order in which they were made. Resolves once `contents` has this one. */
  async savePreferences(change: Preferences): Promise<void> {
    const write = this.#lastWrite.then(() => this.#write('PUT', 'preferences', change));
    this.#lastWrite = write.catch(() => undefined);
    await write;
    await this.refresh();
  }

  /** Also reads after a failure, which may itself have changed a card. */
  async #write<Data>(method: 'POST' | 'PUT', path: string, body?: object): Promise<Data> {
    try {
      return await this.#client.withToken(async (call) => {
        const { owner } = await call<Contents['notifications']>('GET', 'notifications?pageSize=1');
        if (owner === this.#owner) return call<Data>(method, path, body);
        const t = translator(this.options.locale);
        throw new Error(t('Somebody else has signed in, so this was not sent.', '登录用户已变更，操作未提交。'));
      });
    } finally {
      void this.refresh();
    }
  }

  async #read(): Promise<void> {
    if (this.#stopped.signal.aborted) return;
    const { tab, page } = this.options;
    const paging = (list: View['tab']): string => `page=${tab === list ? page : 1}&pageSize=${PAGE_SIZE}`;
    try {
      const [cards, notifications, preferences] = await this.#client.withToken((call) =>
        Promise.all([
          call<Contents['cards']>('GET', `cards?waitingFirst=true&${paging('cards')}`),
          call<Contents['notifications']>('GET', `notifications?${paging('notifications')}`),
          call<Preferences>('GET', 'preferences'),
        ]),
      );
      this.#owner ??= notifications.owner;
      if (notifications.owner !== this.#owner && !this.#stopped.signal.aborted) return this.onOtherPerson();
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
