import { audit } from '../access/audit.ts';
import { NO_TENANT, platformCaller } from '../api/caller.ts';
import type { Database, Queryable } from '../db/database.ts';
import { raw, sql } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { checkFor } from '../secrets/key.ts';
import { placeOf, SEALED_COLUMNS } from '../secrets/places.ts';

const FETCH_ROWS = 500;

/**
 * Puts the database under a new key, in one transaction, and gives how many values it sealed again.
 * Without the old key they stay as they are, unreadable: each is then refused where it is needed, until it is saved again.
 */
export function rekey(
  db: Database,
  from: Cipher | undefined,
  to: Cipher,
  onProgress: (count: number) => void,
): Promise<number> {
  return db.patient.transaction(async (tx) => {
    let count = 0;
    for (const column of from ? (Object.keys(SEALED_COLUMNS) as (keyof typeof SEALED_COLUMNS)[]) : []) {
      for await (const resealed of resealColumn(tx, column, from as Cipher, to)) {
        count += resealed;
        onProgress(count);
      }
    }
    await tx.query(sql`update zenith_bus.encryption_check set sealed = ${checkFor(to)}`);
    await audit(tx, platformCaller('command line'), from ? 'encryptionKey.update' : 'encryptionKey.forget', {
      id: '',
      tenantId: NO_TENANT,
    });
    return count;
  });
}

async function* resealColumn(
  tx: Queryable,
  sealedColumn: keyof typeof SEALED_COLUMNS,
  from: Cipher,
  to: Cipher,
): AsyncGenerator<number> {
  const [table, column] = sealedColumn.split('.');
  await tx.query(
    raw(`lock table zenith_bus.${table} in exclusive mode;
         declare sealed cursor for select ctid::text as address, (${SEALED_COLUMNS[sealedColumn]})::text as row_id, ${column} as sealed
         from zenith_bus.${table} where ${column} is not null`),
  );
  for (;;) {
    const rows = await tx.query<{ address: string; rowId: string; sealed: string }>(
      raw(`fetch ${FETCH_ROWS} from sealed`),
    );
    if (rows.length === 0) break;
    const resealed = rows.map(({ rowId, sealed }) => {
      const place = placeOf(sealedColumn, rowId);
      const plain = from.open(sealed, place);
      return plain === undefined ? sealed : to.seal(plain, place);
    });
    const addresses = sql`${rows.map((row) => row.address)}::tid[]`;
    await tx.query(sql`
      update ${raw(`zenith_bus.${table}`)} stored set ${raw(column ?? '')} = fresh.value
      from unnest(${addresses}, ${resealed}::text[]) as fresh (address, value)
      where stored.ctid = any (${addresses}) and stored.ctid = fresh.address`);
    yield rows.length;
  }
  await tx.query(sql`close sealed`);
}
