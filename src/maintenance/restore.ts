import type { Database, Queryable } from '../db/database.ts';
import { migrateWithin, schemaVersion } from '../db/migrate.ts';
import { join, raw, sql, table } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { opens } from '../secrets/key.ts';
import { dataTables, FORMAT, type Header, type Marker } from './backup-format.ts';
import { parkUnfinished } from './park.ts';

const BATCH_CHARACTERS = 2 ** 20;
/** What migrations, or a start with nothing done after it, leave in a store that is still empty. */
const FILLED_BY_ITSELF = ['gates', 'encryption_check', 'bridge_handlers'];

export interface RestoreOptions {
  /** The key that the backup must open with. Undefined skips that check. */
  cipher: Cipher | undefined;
  /** The source never ran again, so what was unfinished in the backup still is. */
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
    const rows = await load(tx, lines, options);
    await tx.query(sql`set constraints all immediate`);
    await continueSequences(tx);
    await migrateWithin(tx);
    // A running attempt has its id before it has a row.
    await tx.query(sql`
      select setval('zenith_bus.attempts_id_seq', greatest(max(execution_id), (select max(id) from zenith_bus.attempts)))
      from zenith_bus.workflow_jobs where status = 'running'`);
    return { rows, parked: options.moved ? 0 : await parkUnfinished(tx) };
  });
}

async function checkEmpty(tx: Queryable): Promise<void> {
  const tables = await dataTables(tx);
  await tx.query(sql`lock table ${join(tables.map(table))}`);
  for (const name of tables.filter((each) => !FILLED_BY_ITSELF.includes(each))) {
    const rows = await tx.query(sql`select 1 from ${table(name)} limit 1`);
    if (rows.length > 0) {
      throw new Error(`The store is not empty (it has ${name}). Restore into a new database or data folder.`);
    }
  }
}

/** Gives the store the backup's own schema version, with no rows, and gives its tables. */
async function prepareSchema(tx: Queryable, headerLine: string): Promise<string[]> {
  const header = (headerLine.startsWith('{"format"') ? JSON.parse(headerLine) : {}) as Header;
  if (header.format !== FORMAT) throw new Error('This is not a zenith-bus backup.');
  const current = await schemaVersion(tx);
  if (header.schemaVersion > current) {
    throw new Error('This backup was made by a newer zenith-bus. Upgrade, then restore.');
  }
  if (header.schemaVersion < current) {
    await tx.query(sql`drop schema zenith_bus cascade`);
    await migrateWithin(tx, header.schemaVersion);
  }
  const tables = await dataTables(tx);
  await tx.query(sql`truncate ${join(tables.map(table))}; set constraints all deferred`);
  return tables;
}

async function load(
  tx: Queryable,
  lines: AsyncIterable<string>,
  { cipher, onProgress }: RestoreOptions,
): Promise<number> {
  let tables: string[] | undefined;
  let loading = '';
  let batch: string[] = [];
  let characters = 0;
  let count = 0;
  let promised: number | undefined;

  async function flush(): Promise<void> {
    if (batch.length === 0) return;
    const target = table(loading);
    await tx.query(
      sql`insert into ${target} select * from json_populate_recordset(null::${target}, ${`[${batch.join()}]`})`,
    );
    count += batch.length;
    [batch, characters] = [[], 0];
    onProgress(count);
    if (loading === 'encryption_check' && cipher && !(await opens(tx, cipher))) {
      throw new Error(
        'The encryption key does not open this backup. Set ZENITH_ENCRYPTION_KEY to the key of its source.',
      );
    }
  }

  for await (const line of lines) {
    if (!tables) {
      tables = await prepareSchema(tx, line);
    } else if (line.startsWith('[')) {
      await flush();
      const marker = JSON.parse(line) as Marker;
      if (marker[0] === 'end') promised = marker[1];
      else if (tables.includes(marker[1])) loading = marker[1];
      else throw new Error('The backup names a table that its version does not have.');
    } else {
      batch.push(line);
      characters += line.length;
      if (characters > BATCH_CHARACTERS) await flush();
    }
  }
  if (promised !== count) throw new Error('The backup is cut short.');
  return count;
}

async function continueSequences(tx: Queryable): Promise<void> {
  const identities = await tx.query<{ name: string; column: string }>(sql`
    select table_name as name, column_name as column from information_schema.columns
    where table_schema = 'zenith_bus' and is_identity = 'YES'`);
  for (const { name, column } of identities) {
    await tx.query(
      sql`
      select setval(pg_get_serial_sequence(${table(name).text}, ${column}), max(${raw(column)})) from ${table(name)}`,
    );
  }
}
