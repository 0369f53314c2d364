import pg from 'pg';
import { Database } from './database.ts';

const CONNECT_TIMEOUT_MS = 5_000;
const QUERY_TIMEOUT_MS = 30_000;

export function connectionConfig(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    fallback_application_name: 'zenith-bus',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    // Finds a server that vanished without closing its connections.
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

/** By its shape, since the host may have another copy of pg. */
export function isPool(value: unknown): boolean {
  return 'idleCount' in Object(value);
}

/** A pool that the host lends us is the host's to close. */
export function openPostgres(source: string | pg.Pool, idleInTransactionMs: number): Database {
  const limits = { idleInTransactionMs, queryTimeoutMs: QUERY_TIMEOUT_MS };
  if (typeof source !== 'string') return new Database(source, { ...limits, close: async () => {} });

  const pool = new pg.Pool({ ...connectionConfig(source), max: 10 });
  // The pool drops an idle connection that breaks; whoever queries next reports the outage.
  pool.on('error', () => {});
  return new Database(pool, { ...limits, close: () => pool.end() });
}
