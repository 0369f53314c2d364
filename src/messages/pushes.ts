// Pushes cross from the process that dispatched to the one that holds the socket through a short-lived table,
// because a NOTIFY holds only 8,000 bytes and does not pass PgBouncer.

import { one, type Queryable, type Writable } from '../db/database.ts';
import { sql, valuesOfEach } from '../db/sql.ts';
import type { UserKey } from './user.ts';

export interface Push extends UserKey {
  type: string;
  payload: object;
  /** Two pushes with one key are the same push. */
  key?: string;
}

export async function enqueuePushes(tx: Writable, pushes: Push[]): Promise<void> {
  if (pushes.length === 0) return;
  const rows = pushes.map(({ type, payload, ...push }) => ({ ...push, message: JSON.stringify({ type, payload }) }));
  const types = { tenantId: 'text', userId: 'text', key: 'text' };
  await tx.query(sql`insert into zenith_bus.pushes ${valuesOfEach(rows, types, 'message')} on conflict do nothing`);
  tx.signal('pushes');
}

export interface PushesRead {
  snapshot: string;
  pushes: (UserKey & { message: string })[];
}

/** The pushes committed since a snapshot, and the snapshot to ask with next. Without one, only the latter. */
export function readPushes(db: Queryable, since: string | undefined): Promise<PushesRead> {
  return one(
    db,
    sql`
      select pg_current_snapshot()::text as snapshot, coalesce(
        json_agg(json_build_object('tenantId', tenant_id, 'userId', user_id, 'message', message) order by id),
        '[]') as pushes
      from zenith_bus.pushes
      where xid >= pg_snapshot_xmin(${since}::pg_snapshot) and not pg_visible_in_snapshot(xid, ${since}::pg_snapshot)`,
  );
}

export async function deleteOldPushes(db: Queryable): Promise<void> {
  await db.query(sql`delete from zenith_bus.pushes where created_at < now() - interval '1 minute'`);
}
