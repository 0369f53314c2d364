// Keeps each connector open for as long as it is unchanged, so that its sends share connections and tokens.

import { LRUCache } from 'lru-cache';
import { InFlight } from '../base/in-flight.ts';
import type { HttpClient } from '../outbound/http.ts';
import { FINAL_NO, failure, type Outcome } from '../outbound/outcome.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { scrub } from '../secrets/mask.ts';
import { type ConnectorRow, isUsableBy, openConnector, secretsOf } from './connector.ts';
import type { Destination } from './destination.ts';
import type { ConnectorTypes } from './types.ts';

const MAX_OPEN = 2_000;
/** A process is not told when a connector is deleted, so this timeout is what closes its connections. */
const IDLE_MS = 60_000;
/** Their messages quote what a server said of the connector's own account. */
const SIGN_IN_FAILURES = ['no_token', 'smtp_534', 'smtp_535'];

const MAX_ERROR_LENGTH = 1_000;

type Work = (destination: Destination) => Promise<Outcome>;

interface Entry extends Pick<ConnectorRow, 'credentials' | 'updatedAt'> {
  destination: Destination;
  secrets: string[];
  sends: number;
  idleTimer: NodeJS.Timeout;
  isReplaced?: boolean;
}

export class Destinations {
  readonly #closing = new InFlight();
  readonly #entries = new LRUCache<number, Entry>({
    max: MAX_OPEN,
    dispose: (entry) => {
      entry.isReplaced = true;
      clearTimeout(entry.idleTimer);
      this.#closeIfIdle(entry);
    },
  });

  constructor(
    private readonly http: HttpClient,
    private readonly cipher: Cipher,
    readonly types: ConnectorTypes,
  ) {}

  /** Like `use`, for a tenant's send. It first checks that the tenant may still use the connector. */
  async useFor(tenantId: string, row: ConnectorRow, work: Work): Promise<Outcome> {
    if (row.status === 'disabled')
      return failure('released', 'connector_disabled', 'Not sent: the connector is disabled');
    if (!isUsableBy(row, tenantId)) {
      const reason = "Not sent: the connector is not this tenant's, and is not shared";
      return failure('permanent', 'connector_not_shared', reason);
    }
    const outcome = await this.use(row, work);
    if (row.tenantId === tenantId) return outcome;
    // A tenant may send with a shared connector's credentials, but may not read the responses.
    outcome.responseBody = undefined;
    if (outcome.errorCode === FINAL_NO) outcome.errorMessage = 'The receiver refused it for good';
    if (SIGN_IN_FAILURES.includes(outcome.errorCode ?? '')) {
      outcome.errorMessage = 'Not sent: the shared connector could not sign in. The platform can test it to see why';
    }
    return outcome;
  }

  async use(row: ConnectorRow, work: Work): Promise<Outcome> {
    const entry = this.#getOrOpen(row);
    if (!entry) {
      const reason = "Not sent: the connector's credentials cannot be decrypted. Save them again, then retry.";
      return failure('permanent', 'credentials_unreadable', reason);
    }
    entry.sends += 1;
    try {
      const outcome = await work(entry.destination);
      // A server may quote what it was sent, at any length, and a type need not think of that.
      outcome.errorMessage &&= scrub(outcome.errorMessage, entry.secrets).slice(0, MAX_ERROR_LENGTH);
      return outcome;
    } finally {
      entry.sends -= 1;
      if (entry.isReplaced) this.#closeIfIdle(entry);
      else entry.idleTimer.refresh();
    }
  }

  async close(): Promise<void> {
    this.#entries.clear();
    await this.#closing.settled();
  }

  #getOrOpen(row: ConnectorRow): Entry | undefined {
    const { id, credentials, updatedAt } = row;
    const cached = this.#entries.get(id);
    if (cached?.credentials === credentials && cached.updatedAt.getTime() === updatedAt.getTime()) return cached;
    const connector = openConnector(row, this.cipher);
    if (!connector) return undefined;
    const destination = this.types.of(row).open(connector, this.http);
    const idleTimer = setTimeout(() => this.#closeIfIdle(entry), IDLE_MS).unref();
    const entry: Entry = {
      credentials,
      updatedAt,
      destination,
      secrets: secretsOf(connector.credentials),
      idleTimer,
      sends: 0,
    };
    this.#entries.set(id, entry);
    return entry;
  }

  #closeIfIdle({ destination, sends }: Entry): void {
    // An error while closing does not matter, because the connection is gone either way.
    if (sends === 0 && destination.close) void this.#closing.track(destination.close().catch(() => {}));
  }
}
