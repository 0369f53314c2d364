import pg from 'pg';
import { Database } from './database.ts';

const CONNECT_TIMEOUT_MS = 5_000;
const CONNECTIONS = 12;
/** A new connection must compile and plan our functions again, so one is kept through a lull. */
const IDLE_CONNECTION_MS = 120_000;
const TIMEOUTS = { statementMs: 25_000, lockMs: 20_000 };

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
  const sizing = { max: CONNECTIONS, idleTimeoutMillis: IDLE_CONNECTION_MS };
  const pool = typeof source === 'string' ? new pg.Pool({ ...connectionConfig(source), ...sizing }) : source;
  // The pool drops an idle connection that breaks, and emits an error that ends the process if nobody listens.
  // Whoever queries next reports the outage.
  const ignore = (): void => {};
  pool.on('error', ignore);
  const close = async (): Promise<void> => (pool === source ? void pool.off('error', ignore) : pool.end());
  return new Database(pool, { timeouts: { ...TIMEOUTS, idleInTransactionMs }, close });
}
