import { hash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type Caller, can, NO_TENANT, platformCaller, resolveTenant, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { name, shownTenant, shownTime } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { type listQuery, type Page, readPage } from '../api/paging.ts';
import { ALL_PERMISSIONS, PERMISSIONS } from '../api/permissions.ts';
import { conflict, forbidden } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { type Database, findOne, one, type Queryable } from '../db/database.ts';
import { sql, values } from '../db/sql.ts';
import { maskSecret } from '../secrets/mask.ts';
import { audit } from './audit.ts';
import { type Creation, findCreated, recordCreation } from './creations.ts';

export const apiKey = z.object({
  id: z.int(),
  tenantId: shownTenant,
  name: z.string(),
  hint: z.string(),
  permissions: z.array(z.string()),
  createdAt: shownTime,
  revokedAt: shownTime.nullable(),
});
export type KeyRow = z.input<typeof apiKey>;

export const newApiKey = z.strictObject({
  name,
  permissions: z.array(z.enum([ALL_PERMISSIONS, ...PERMISSIONS])).min(1),
  tenantId: hostId.nullish(),
});
nameSchemas({ ApiKey: apiKey, NewApiKey: newApiKey });
type NewApiKey = z.output<typeof newApiKey>;

export function hashKey(key: string): string {
  return hash('sha256', key);
}

/** Only the key's hash is stored, so the result is the only place that shows the key. */
export async function createKey(
  db: Database,
  caller: Caller,
  input: NewApiKey,
  creation?: Creation,
): Promise<KeyRow & { key: string }> {
  const notHeld = input.permissions.find((permission) => !can(caller, permission));
  if (notHeld) {
    throw forbidden(
      text(`You cannot grant ${notHeld}, because you do not have it.`, `你没有 ${notHeld} 权限，因此不能授予它。`),
    );
  }
  return db.transaction(async (tx) => {
    if (await findCreated(tx, creation)) {
      const message = text(
        'This key was made, and cannot be shown again. Revoke it, and make another.',
        '该密钥已创建，但无法再次显示。请吊销后重新创建。',
      );
      throw conflict('already_created', message);
    }
    const row = await insertKey(tx, caller, input);
    await recordCreation(tx, creation, { id: row.id });
    return row;
  });
}

/** Creates an admin key if there has never been any key, so a new installation needs no default password. */
export function createFirstKey(db: Database): Promise<string | undefined> {
  return db.transaction(async (tx) => {
    // Without the lock, processes that start together would each see no key and create one.
    await tx.query(sql`lock table zenith_bus.api_keys in exclusive mode`);
    const existing = await tx.query(sql`select id from zenith_bus.api_keys limit 1`);
    if (existing.length > 0) return undefined;
    return (await insertKey(tx, platformCaller('first start'), { name: 'admin', permissions: [ALL_PERMISSIONS] })).key;
  });
}

async function insertKey(tx: Queryable, caller: Caller, input: NewApiKey): Promise<KeyRow & { key: string }> {
  const key = `zbk_${randomBytes(24).toString('base64url')}`;
  const details = { name: input.name, permissions: input.permissions };
  const fields = {
    ...details,
    tenantId: resolveTenant(caller, input.tenantId),
    hint: maskSecret(key),
    sha256: hashKey(key),
  };
  const row = await one<KeyRow>(tx, sql`insert into zenith_bus.api_keys ${values(fields)} returning *`);
  await audit(tx, caller, 'key.create', row, details);
  return { ...row, key };
}

export function listKeys(db: Queryable, caller: Caller, query: z.output<typeof listQuery>): Promise<Page<KeyRow>> {
  const where = [visibleTo(caller, 'tenant_id', query.tenantId)];
  return readPage(db, { from: sql`zenith_bus.api_keys`, where }, query);
}

export function revokeKey(db: Database, caller: Caller, id: number): Promise<KeyRow> {
  return db.transaction(async (tx) => {
    const row = await findOne<KeyRow>(
      tx,
      text('API key', 'API 密钥'),
      sql`
      update zenith_bus.api_keys set revoked_at = coalesce(revoked_at, now())
      where id = ${id} and ${visibleTo(caller, 'tenant_id')} returning *`,
    );
    await audit(tx, caller, 'key.revoke', row, { name: row.name });
    return row;
  });
}

export async function findKeyCaller(db: Queryable, key: string): Promise<Caller | undefined> {
  const [row] = await db.query<KeyRow>(
    sql`select * from zenith_bus.api_keys where sha256 = ${hashKey(key)} and revoked_at is null`,
  );
  if (!row) return undefined;
  const { tenantId, permissions } = row;
  return {
    name: `key ${row.id} (${row.name})`,
    keyId: row.id,
    platform: tenantId === NO_TENANT,
    tenantId,
    permissions,
  };
}
