import type { Database, Queryable } from '../db/database.ts';
import { dropEverything, migrateWithin, schemaVersion } from '../db/migrate.ts';
import { join, sql, table } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { opens } from '../secrets/key.ts';
import { dataTables, FORMAT, type Header, type Marker } from './backup-format.ts';
import { parkUnfinished } from './park.ts';
import { startRecovery } from './recovery.ts';
import { sealOldSecrets } from './seal-old-secrets.ts';
import { advanceSequences } from './sequences.ts';

const BATCH_CHARACTERS = 2 ** 20;
/** What migrations, or a start with nothing done after it, leave in a store that is still empty. */
const FILLED_BY_ITSELF = ['gates', 'encryption_check', 'bridge_handlers', 'installation'];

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
    const { rows, header } = await load(tx, lines, options);
    await tx.query(sql`set constraints all immediate`);
    await advanceSequences(tx, header.sequences);
    await migrateWithin(tx);
    if (options.cipher) await sealOldSecrets(tx, options.cipher);
    if (options.moved) return { rows, parked: 0 };
    await startRecovery(tx, header.schemaVersion);
    return { rows, parked: await parkUnfinished(tx) };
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
async function prepareSchema(tx: Queryable, header: Header): Promise<string[]> {
  if (header.format !== FORMAT) throw new Error('This is not a zenith-bus backup.');
  const current = await schemaVersion(tx);
  if (header.schemaVersion > current) {
    throw new Error('This backup was made by a newer zenith-bus. Upgrade, then restore.');
  }
  if (header.schemaVersion < current) {
    await dropEverything(tx);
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
): Promise<{ rows: number; header: Header }> {
  let header: Header | undefined;
  let tables: string[] = [];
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
    if (!header) {
      header = (line.startsWith('{"format"') ? JSON.parse(line) : {}) as Header;
      tables = await prepareSchema(tx, header);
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
  if (!header || promised !== count) throw new Error('The backup is cut short.');
  return { rows: count, header };
}
