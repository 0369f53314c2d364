import { audit, THE_INSTALLATION } from '../access/audit.ts';
import { COMMAND_LINE } from '../api/caller.ts';
import { readInBatches } from '../db/batches.ts';
import type { Database, Queryable } from '../db/database.ts';
import { raw, sql, table } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { checkFor } from '../secrets/key.ts';
import type { SealedColumn } from '../secrets/sealed-columns.ts';
import { aadFor, SEALED_COLUMNS } from '../secrets/sealed-columns.ts';

const FETCH_ROWS = 500;

interface SealedValue {
  address: string;
  rowId: string;
  sealed: string;
}

/**
 * Puts the database under a new key, in one transaction, and gives how many values it sealed again.
 * Without the old key they stay as they are, unreadable: each is then refused where it is needed, until it is saved
 * again.
 */
export function rekey(
  db: Database,
  from: Cipher | undefined,
  to: Cipher,
  onProgress: (count: number) => void,
): Promise<number> {
  return db.withoutTimeouts.transaction(async (tx) => {
    let count = 0;
    for await (const resealed of from ? resealAll(tx, from, to) : []) {
      count += resealed;
      onProgress(count);
    }
    await tx.query(sql`update zenith_bus.encryption_check set sealed = ${checkFor(to)}`);
    await audit(tx, COMMAND_LINE, from ? 'encryptionKey.update' : 'encryptionKey.forget', THE_INSTALLATION);
    return count;
  });
}

/** Gives the size of each batch when it is done. */
async function* resealAll(tx: Queryable, from: Cipher, to: Cipher): AsyncGenerator<number> {
  for (const sealedColumn of Object.keys(SEALED_COLUMNS) as SealedColumn[]) {
    const [tableName = '', columnName = ''] = sealedColumn.split('.');
    const [stored, column, rowId] = [table(tableName), raw(columnName), raw(SEALED_COLUMNS[sealedColumn])];
    await tx.query(sql`lock table ${stored} in exclusive mode`);
    const query = sql`
      select ctid::text as address, (${rowId})::text as row_id, ${column} as sealed
      from ${stored} where ${column} is not null`;

    for await (const rows of readInBatches<SealedValue>(tx, query, FETCH_ROWS)) {
      const resealed = rows.map(({ rowId, sealed }) => {
        const place = aadFor(sealedColumn, rowId);
        const plain = from.open(sealed, place);
        return plain === undefined ? sealed : to.seal(plain, place);
      });
      const addresses = sql`${rows.map((row) => row.address)}::tid[]`;
      await tx.query(sql`
        update ${stored} stored set ${column} = fresh.value
        from unnest(${addresses}, ${resealed}::text[]) as fresh (address, value)
        where stored.ctid = any (${addresses}) and stored.ctid = fresh.address`);
      yield rows.length;
    }
  }
}
