import { randomInt } from 'node:crypto';
import type { Database, Queryable } from '../db/database.ts';
import { dropEverything, migrateWithin, schemaVersion } from '../db/migrate.ts';
import { join, raw, sql, table } from '../db/sql.ts';
import { parkUnfinished } from '../jobs/park.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { keyOpensDatabase } from '../secrets/key.ts';
import { sealOldSecrets } from '../upgrade/seal-old-secrets.ts';
import { BACKUP_FORMAT, type BackupHeader, type BackupMarker, listDataTables } from './backup.ts';
import { startRecovery } from './recovery.ts';

const BATCH_CHARACTERS = 2 ** 20;
/** Migrations or a first start fill these tables, so their rows do not count against an empty store. */
const SELF_FILLED_TABLES = ['gates', 'encryption_check', 'bridge_handlers', 'installation'];

interface RestoreOptions {
  /** The key that the backup must open with. Undefined skips that check. */
  cipher: Cipher | undefined;
  /** The source never ran after the backup, so its unfinished jobs are still unfinished and need not be parked. */
  moved: boolean;
  onProgress(rows: number): void;
}

/** Loads a backup's lines in one transaction, so that one which is cut short or wrong leaves the store as it was. */
export function restore(
  db: Database,
  lines: AsyncIterable<string>,
  options: RestoreOptions,
): Promise<{ rows: number; parked: number }> {
  return db.withoutTimeouts.transaction(async (tx) => {
    await checkEmpty(tx);
    const { rows, header } = await loadRows(tx, lines, options);
    // Deferred constraints are checked now, because a migration cannot alter a table that has checks pending.
    await tx.query(sql`set constraints all immediate`);
    await advanceSequences(tx, header.sequences);
    await migrateWithin(tx);
    if (options.cipher) await sealOldSecrets(tx, options.cipher);
    if (options.moved) return { rows, parked: 0 };
    await startRecovery(tx, header);
    return { rows, parked: await parkUnfinished(tx) };
  });
}

async function checkEmpty(tx: Queryable): Promise<void> {
  const tables = await listDataTables(tx);
  // The lock keeps a running process from writing between this check and the commit.
  await tx.query(sql`lock table ${join(tables.map(table))}`);
  for (const name of tables.filter((each) => !SELF_FILLED_TABLES.includes(each))) {
    const rows = await tx.query(sql`select 1 from ${table(name)} limit 1`);
    if (rows.length > 0) {
      throw new Error(`The store is not empty (it has ${name}). Restore into a new database or data folder.`);
    }
  }
}

/** Rebuilds the store at the backup's schema version, with no rows, and returns its tables. */
async function prepareSchema(tx: Queryable, header: BackupHeader): Promise<string[]> {
  if (header.format !== BACKUP_FORMAT) throw new Error('This is not a zenith-bus backup.');
  const current = await schemaVersion(tx);
  if (header.schemaVersion > current) {
    throw new Error('This backup was made by a newer zenith-bus. Upgrade, then restore.');
  }
  if (header.schemaVersion < current) {
    await dropEverything(tx);
    await migrateWithin(tx, header.schemaVersion);
  }
  const tables = await listDataTables(tx);
  // Tables are loaded in the order of their names, so foreign keys must wait until all are loaded.
  await tx.query(sql`truncate ${join(tables.map(table))}; set constraints all deferred`);
  return tables;
}

async function loadRows(
  tx: Queryable,
  lines: AsyncIterable<string>,
  { cipher, onProgress }: RestoreOptions,
): Promise<{ rows: number; header: BackupHeader }> {
  let header: BackupHeader | undefined;
  let tables: string[] = [];
  let currentTable = '';
  let batch: string[] = [];
  let characters = 0;
  let count = 0;
  let expectedRows: number | undefined;

  async function flush(): Promise<void> {
    if (batch.length === 0) return;
    const target = table(currentTable);
    await tx.query(
      sql`insert into ${target} select * from json_populate_recordset(null::${target}, ${`[${batch.join()}]`})`,
    );
    count += batch.length;
    [batch, characters] = [[], 0];
    onProgress(count);
    if (currentTable === 'encryption_check' && cipher && !(await keyOpensDatabase(tx, cipher))) {
      throw new Error(
        'The encryption key does not open this backup. Set ZENITH_ENCRYPTION_KEY to the key of its source.',
      );
    }
  }

  for await (const line of lines) {
    if (!header) {
      header = (line.startsWith('{"format"') ? JSON.parse(line) : {}) as BackupHeader;
      tables = await prepareSchema(tx, header);
    } else if (line.startsWith('[')) {
      await flush();
      const marker = JSON.parse(line) as BackupMarker;
      if (marker[0] === 'end') expectedRows = marker[1];
      else if (tables.includes(marker[1])) currentTable = marker[1];
      else throw new Error('The backup names a table that its version does not have.');
    } else {
      batch.push(line);
      characters += line.length;
      if (characters > BATCH_CHARACTERS) await flush();
    }
  }
  if (!header || expectedRows !== count) throw new Error('The backup is cut short.');
  return { rows: count, header };
}

/** More ids than a source is likely to have given out since its backup. */
const HISTORY_MARGIN = 1_000_000_000;
const CONFIGURATION_MARGIN = 1_000_000;
const CONFIGURATION_TABLES = [
  'subscriptions',
  'connectors',
  'sources',
  'automations',
  'bot_routes',
  'alert_rules',
  'api_keys',
];

const IDENTITY_COLUMNS = sql`
  select table_name as name, column_name as column,
    pg_get_serial_sequence('zenith_bus.' || table_name, column_name) as sequence
  from information_schema.columns where table_schema = 'zenith_bus' and is_identity = 'YES'`;

/**
 * Moves each sequence well past the restored rows and the backup's own value. An id must never be given out twice:
 * receivers have seen ids, and jobs still name deleted rows. The margin is random, in case the same backup is restored
 * again.
 */
async function advanceSequences(tx: Queryable, backedUp: Record<string, number> = {}): Promise<void> {
  for (const { name, column, sequence } of await tx.query<{ name: string; column: string; sequence: string }>(
    IDENTITY_COLUMNS,
  )) {
    const margin = CONFIGURATION_TABLES.includes(name) ? CONFIGURATION_MARGIN : HISTORY_MARGIN;
    await tx.query(sql`
      select setval(${sequence}, greatest(max(${raw(column)}), ${backedUp[sequence] ?? 0}) + ${randomInt(margin, 2 * margin)})
      from ${table(name)}`);
  }
}
