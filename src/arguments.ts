// Refuses what types would catch, for hosts in plain JavaScript. Each mistake would otherwise fail later, or silently.
import type { Log } from './base/log.ts';
import { isPool } from './db/postgres.ts';
import { type DatabaseSource, dataDirOf } from './db/store.ts';
import type { HostTransaction } from './events/publish.ts';
import { HOST_OPERATIONS, type Host } from './host/host.ts';
import { isPlainObject } from './json/from-host.ts';

export function checkBusOptions(database: DatabaseSource, host: Host | undefined, log: Log): void {
  const isSource = database && (typeof database === 'string' || dataDirOf(database) || isPool(database));
  if (!isSource) throw new TypeError('database must be a PostgreSQL URL, a pg Pool, or { dataDir }.');

  if (![log.info, log.warn, log.error].every((method) => typeof method === 'function')) {
    throw new TypeError('logger must have info, warn and error methods, as pino and console do.');
  }

  // An instance of a class may well do more than serve the bus.
  for (const [name, member] of host && isPlainObject(host) ? Object.entries(host) : []) {
    if (typeof member === 'function' && !HOST_OPERATIONS.some((operation) => operation === name)) {
      throw new TypeError(`There is no host operation ${name}. There are ${HOST_OPERATIONS.join(', ')}.`);
    }
  }
}

/** Either mistake would store the events outside the transaction, where a rollback does not take them back. */
export function transactionOf(options: { tx?: HostTransaction } | undefined): HostTransaction | undefined {
  if (!options) return undefined;
  if (!isPlainObject(options) || Object.keys(options).some((key) => key !== 'tx')) {
    throw new TypeError('Pass the transaction as { tx: client }.');
  }
  if (isPool(options.tx)) throw new TypeError('tx must be the client that ran "begin", not its pool.');
  return options.tx;
}
