// A user is a host's id, which means nothing without its tenant.
import type { Caller } from '../api/caller.ts';
import type { Sql } from '../db/sql.ts';
import { sql } from '../db/sql.ts';

export interface UserKey {
  tenantId: string;
  userId: string;
}

export function userKey({ tenantId, userId }: UserKey): string {
  return JSON.stringify([tenantId, userId]);
}

/** The condition for rows that belong to the signed-in user. */
export function ownedBy({ tenantId, userId }: Caller): Sql {
  return sql`user_id = ${userId} and tenant_id = ${tenantId}`;
}
