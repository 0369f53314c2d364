// The doctor's checks of the database itself: its settings, clock, schema and key.
import { messageOf } from '../../base/errors.ts';
import { one, type Queryable } from '../../db/database.ts';
import { checkServer, readMigrations } from '../../db/migrate.ts';
import { sql } from '../../db/sql.ts';
import { Cipher } from '../../secrets/cipher.ts';
import { HOW_TO_MAKE_A_KEY, keyOpensDatabase } from '../../secrets/key.ts';
import { NEXT_KEY_FILE, readKeyFile } from '../../secrets/key-file.ts';
import { type Finding, fault, ok, skipped, warning } from './finding.ts';

/** The pool's connections, and the one that listens for notifications. */
const CONNECTIONS_PER_PROCESS = 13;
const CLOCK_WARNING_SEC = 5;
const CLOCK_FAULT_SEC = 30;

interface ServerState {
  /** The names of the settings that are off. */
  off: string[];
  isReadOnly: boolean;
  free: number;
}

/** `free` is the least that the server's, the role's and the database's limits leave. A limit of -1 means none. */
const SERVER_STATE = sql`
  select array(select name from pg_settings
               where name in ('fsync', 'full_page_writes', 'autovacuum') and setting = 'off') as off,
    current_setting('transaction_read_only')::boolean as is_read_only,
    least(
      current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer
        - (select sum(numbackends) from pg_stat_database),
      (select nullif(rolconnlimit, -1) - (select count(*) from pg_stat_activity where usename = rolname)
       from pg_roles where rolname = session_user),
      (select nullif(datconnlimit, -1) - numbackends from pg_database join pg_stat_database using (datname)
       where datname = current_database())
    )::integer + 1 as free -- The doctor's own connection is about to end.
`;

export async function checkSettings(db: Queryable): Promise<Finding[]> {
  const { off, isReadOnly, free } = await one<ServerState>(db, SERVER_STATE);
  const turnOnRemedy = (name: string): string => `Set ${name} = on in postgresql.conf, and reload the server.`;
  const serverError = await checkServer(db).catch(messageOf);
  const problems = [
    serverError &&
      fault(serverError, 'Use PostgreSQL 15 or later, and a database that was created with encoding UTF8.'),
    isReadOnly &&
      fault('It is read-only.', 'Point DATABASE_URL at the primary, and turn default_transaction_read_only off.'),
    off.includes('fsync') && fault('fsync is off: a power cut can lose accepted events.', turnOnRemedy('fsync')),
    off.includes('full_page_writes') &&
      warning(
        'full_page_writes is off: a power cut can damage the database.',
        `${turnOnRemedy('full_page_writes')} It may stay off on a file system that never tears a page.`,
      ),
    off.includes('autovacuum') &&
      warning('autovacuum is off: the ledger will grow and slow down.', turnOnRemedy('autovacuum')),
    free < CONNECTIONS_PER_PROCESS &&
      warning(
        `Only ${free} connections are free, and each process may open ${CONNECTIONS_PER_PROCESS}.`,
        "Raise max_connections or the role's or database's connection limit, or use PgBouncer.",
      ),
  ].filter((problem) => typeof problem === 'object');
  return problems.length > 0 ? problems : [ok(`It is writable and durable, with ${free} connections free.`)];
}

export async function checkClock(db: Queryable): Promise<Finding> {
  const askedAt = Date.now();
  const { at } = await one<{ at: Date }>(db, sql`select clock_timestamp() as at`);
  // Only a difference that the round trip cannot explain counts.
  const [ahead, behind] = [askedAt - at.getTime(), at.getTime() - Date.now()];
  const seconds = Math.round(Math.max(ahead, behind, 0) / 1000);
  if (seconds < CLOCK_WARNING_SEC) return ok('This machine agrees with the database.');
  return (seconds < CLOCK_FAULT_SEC ? warning : fault)(
    `This machine is ${seconds} seconds ${ahead > 0 ? 'ahead of' : 'behind'} the database.`,
    'Synchronise both by NTP. Signatures, tokens and reminders depend on the time.',
  );
}

export async function checkSchema(db: Queryable, version: number): Promise<Finding> {
  const known = readMigrations();
  if (version === 0) {
    return warning('zenith-bus has never run on this database.', 'Check its name, or start `zenith-bus serve`.');
  }
  if (version > known.length) {
    return fault(`Version ${version} is newer than this release's ${known.length}.`, 'Upgrade zenith-bus.');
  }
  if (version < known.length) {
    const remedy = 'Take a backup, then run `zenith-bus migrate` or start `serve`: see docs/upgrading.md.';
    return warning(`Version ${version} is older than this release's ${known.length}.`, remedy);
  }
  const applied = await db.query<{ version: number; checksum: string }>(
    sql`select version, checksum from zenith_bus.migrations where checksum is not null`,
  );
  const changed = known.find((own) =>
    applied.some((row) => row.version === own.version && row.checksum !== own.checksum),
  );
  return changed
    ? fault(`${changed.file} is not the migration that built this database.`, 'Install an unchanged release.')
    : ok(`Version ${version} is this release's.`);
}

export async function checkKey(
  db: Queryable,
  version: number,
  given: Buffer | undefined,
  dataDir: string | undefined,
): Promise<Finding> {
  // After an interrupted `rekey`, the right key is in the second file, which the next start puts in place.
  const candidates = given || !dataDir ? [given] : [readKeyFile(dataDir), readKeyFile(dataDir, NEXT_KEY_FILE)];
  const keys = candidates.filter((key) => key !== undefined);
  const isSealed = version > 0 && (await db.query(sql`select id from zenith_bus.encryption_check`)).length > 0;
  if (!isSealed) {
    return given || dataDir
      ? skipped('Nothing is encrypted yet.')
      : fault('PostgreSQL needs one, and none is set.', `Set ZENITH_ENCRYPTION_KEY. ${HOW_TO_MAKE_A_KEY}`);
  }
  for (const key of keys) if (await keyOpensDatabase(db, new Cipher(key))) return ok('It opens this database.');
  return fault(
    keys.length > 0 ? 'It does not open this database.' : 'There is none.',
    `Set ZENITH_ENCRYPTION_KEY to the key that the database was made with${dataDir ? ', or put back encryption.key' : ''}. ` +
      'If it is lost, run `zenith-bus rekey --forget`.',
  );
}
