import { audit, INSTALLATION_TARGET } from '../access/audit.ts';
import { COMMAND_LINE } from '../api/caller.ts';
import type { Database, Queryable } from '../db/database.ts';
import { readInBatches } from '../db/database.ts';
import { raw, sql, table } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { sealKeyCheck } from '../secrets/key.ts';
import { aadFor, SEALED_COLUMNS, type SealedColumn } from '../secrets/sealed-columns.ts';

const FETCH_ROWS = 500;

interface SealedValue {
  address: string;
  rowId: string;
  sealed: string;
}

/**
 * Seals every secret with a new key, in one transaction, and returns how many values it sealed again. Without the old
 * key the values stay unreadable, and each is refused where it is needed until it is saved again.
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
    await tx.query(sql`update zenith_bus.encryption_check set sealed = ${sealKeyCheck(to)}`);
    await audit(tx, COMMAND_LINE, from ? 'encryptionKey.update' : 'encryptionKey.forget', INSTALLATION_TARGET);
    return count;
  });
}

/** Yields the size of each batch when it is done. */
async function* resealAll(tx: Queryable, from: Cipher, to: Cipher): AsyncGenerator<number> {
  for (const sealedColumn of Object.keys(SEALED_COLUMNS) as SealedColumn[]) {
    const [tableName = '', columnName = ''] = sealedColumn.split('.');
    const [stored, column, rowId] = [table(tableName), raw(columnName), raw(SEALED_COLUMNS[sealedColumn])];
    // The lock keeps out writers, so each row's `ctid` stays valid. Using it saves knowing each table's primary key.
    await tx.query(sql`lock table ${stored} in exclusive mode`);
    const query = sql`
      select ctid::text as address, (${rowId})::text as row_id, ${column} as sealed
      from ${stored} where ${column} is not null`;

    for await (const rows of readInBatches<SealedValue>(tx, query, FETCH_ROWS)) {
      const resealed = rows.map(({ rowId, sealed }) => {
        const aad = aadFor(sealedColumn, rowId);
        const plain = from.open(sealed, aad);
        return plain === undefined ? sealed : to.seal(plain, aad);
      });
      // `ctid = any (…)` lets the planner fetch the rows by address. The join alone would scan the table per batch.
      const addresses = sql`${rows.map((row) => row.address)}::tid[]`;
      await tx.query(sql`
        update ${stored} stored set ${column} = fresh.value
        from unnest(${addresses}, ${resealed}::text[]) as fresh (address, value)
        where stored.ctid = any (${addresses}) and stored.ctid = fresh.address`);
      yield rows.length;
    }
  }
}
