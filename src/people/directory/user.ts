// A user id is the host's, and is unique only within its tenant.
import type { Caller } from '../../api/caller.ts';
import { type Sql, sql } from '../../db/sql.ts';

export interface UserKey {
  tenantId: string;
  userId: string;
}

export function userKey({ tenantId, userId }: UserKey): string {
  return JSON.stringify([tenantId, userId]);
}

/** The condition for rows that belong to one user. */
export function ownedBy({ tenantId, userId }: Pick<Caller, 'tenantId' | 'userId'>): Sql {
  return sql`user_id = ${userId} and tenant_id = ${tenantId}`;
}
