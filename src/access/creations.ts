// A request that creates a row may carry an Idempotency-Key, so repeating it after a lost reply creates no second row.
import { hash } from 'node:crypto';
import { z } from 'zod';
import type { Caller } from '../api/caller.ts';
import { conflict } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { sql, toJson } from '../db/sql.ts';

export const creationHeaders = z.object({
  'Idempotency-Key': z.string().optional().describe('For a day, the same request gives the same row'),
});
export const namedCreationHeaders = creationHeaders.extend({
  'If-None-Match': z.literal('*').optional().describe('Only creates: a row that exists gets a 409'),
});

export interface Creation {
  keyHash: string;
  bodyHash: string;
}

/** Reads the request's Idempotency-Key, which is scoped to the caller and the path. */
export function readCreation(caller: Caller, request: Request, body: string): Creation | undefined {
  const key = request.headers.get('idempotency-key');
  if (!key) return undefined;
  const scope = JSON.stringify([caller.tenantId, caller.name, new URL(request.url).pathname, key]);
  return { keyHash: hash('sha256', scope), bodyHash: hash('sha256', scope + body) };
}

/** Returns the key of the row that an earlier request with this Idempotency-Key created, if there was one. */
export async function findCreated<RowKey>(tx: Queryable, creation: Creation | undefined): Promise<RowKey | undefined> {
  if (!creation) return undefined;
  // A concurrent request with the same key waits here until the first commits, and then finds its row.
  await tx.query(sql`select pg_advisory_xact_lock(hashtextextended(${creation.keyHash}, 0))`);
  const [earlier] = await tx.query<Creation & { rowKey: RowKey }>(
    sql`select * from zenith_bus.creations where key_hash = ${creation.keyHash}`,
  );
  if (!earlier || earlier.bodyHash === creation.bodyHash) return earlier?.rowKey;
  const reason = text(
    'The earlier request did go through, with the values that it had. Find that row in the list, and edit it.',
    '上一次提交其实已经成功（使用当时填写的内容）。请在列表中找到该记录再编辑。',
  );
  throw conflict('already_created', reason);
}

export async function recordCreation(tx: Queryable, creation: Creation | undefined, rowKey: object): Promise<void> {
  if (creation)
    await tx.query(
      sql`insert into zenith_bus.creations values (${creation.keyHash}, ${creation.bodyHash}, ${toJson(rowKey)})`,
    );
}

export async function deleteOldCreations(db: Queryable): Promise<void> {
  await db.query(sql`delete from zenith_bus.creations where created_at < now() - interval '1 day'`);
}
