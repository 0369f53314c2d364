import type { Database, Queryable } from '../db/database.ts';
import { migrateWithin, schemaVersion } from '../db/migrate.ts';
import { join, raw, sql, table } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { opens } from '../secrets/key.ts';
import { dataTables, FORMAT, type Header, type Marker } from './backup-format.ts';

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
  return db.patient.transaction(async (tx) => {
    await checkEmpty(tx);
    const rows = await load(tx, lines, options);
    await tx.query(sql`set constraints all immediate`);
    await continueSequences(tx);
    await migrateWithin(tx);
    return { rows, parked: options.moved ? 0 : await parkUnfinished(tx) };
  });
}

async function checkEmpty(tx: Queryable): Promise<void> {
  const tables = await dataTables(tx);
  await tx.query(sql`lock table ${join(tables.map(table))}`);
  for (const name of tables.filter((each) => !FILLED_BY_ITSELF.includes(each))) {
    const rows = await tx.query(sql`select 1 from ${table(name)} limit 1`);
    if (rows.length > 0)
      throw new Error(`The store is not empty (it has ${name}). Restore into a new database or data folder.`);
  }
}

/** Gives the store the backup's own schema version, with no rows, and gives its tables. */
async function prepareSchema(tx: Queryable, headerLine: string): Promise<string[]> {
  const header = (headerLine.startsWith('{"format"') ? JSON.parse(headerLine) : {}) as Header;
  if (header.format !== FORMAT) throw new Error('This is not a zenith-bus backup.');
  const current = await schemaVersion(tx);
  if (header.schemaVersion > current)
    throw new Error('This backup was made by a newer zenith-bus. Upgrade, then restore.');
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

/** Work that was unfinished at the backup may have been done since, so none of it may run again by itself. */
async function parkUnfinished(tx: Queryable): Promise<number> {
  const why = 'Restored from a backup: this may have been done after the backup was made';
  await tx.query(sql`
    update zenith_bus.workflow_job_executions
    set status = 'failed', finished_at = now(), error_code = 'restored', error_message = ${why} where status = 'running'`);
  // Somebody may have retried these since, too.
  await tx.query(
    sql`update zenith_bus.workflow_jobs set may_have_arrived = true where status in ('dead', 'cancelled')`,
  );

  const [parked] = await tx.query<{ count: number }>(sql`
    with noted as (
      insert into zenith_bus.workflow_job_executions (job_id, subscription_id, generation, attempt, status, finished_at, error_code, error_message)
      select id, subscription_id, generation, attempt + 1, 'failed', now(), 'restored', ${why}
      from zenith_bus.workflow_jobs where status in ('pending', 'retrying') order by id
      returning job_id, id
    ), parked as (
      update zenith_bus.workflow_jobs job
      set status = 'dead', dead_reason = 'unconfirmed', may_have_arrived = true, held = false, finished_at = now(),
          lease_token = null, lease_until = null, execution_id = coalesce(noted.id, job.execution_id)
      from zenith_bus.workflow_jobs same left join noted on noted.job_id = same.id
      where job.id = same.id and same.status in ('pending', 'retrying', 'running')
      returning 1
    )
    select count(*) from parked`);
  return parked?.count ?? 0;
}
