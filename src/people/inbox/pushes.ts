// WebSocket pushes go from the dispatching process to the process that holds the socket through a table of short-lived
// rows. NOTIFY cannot carry them: it holds only 8,000 bytes and does not pass through PgBouncer.

import { one, type Queryable, type Writable } from '../../db/database.ts';
import { sql, valuesOfEach } from '../../db/sql.ts';
import type { UserKey } from '../directory/user.ts';

export interface Push extends UserKey {
  type: string;
  payload: object;
  /** A push is dropped if one with the same key is already stored. */
  key?: string;
}

export async function enqueuePushes(tx: Writable, pushes: Push[]): Promise<void> {
  if (pushes.length === 0) return;
  const rows = pushes.map(({ type, payload, ...push }) => ({ ...push, message: JSON.stringify({ type, payload }) }));
  const types = { tenantId: 'text', userId: 'text', key: 'text' };
  await tx.query(sql`insert into zenith_bus.pushes ${valuesOfEach(rows, types, 'message')} on conflict do nothing`);
  tx.signal('pushes');
}

interface PushBatch {
  snapshot: string;
  pushes: (UserKey & { message: string })[];
}

/**
 * Returns the pushes committed since the snapshot `since`, and the snapshot to pass next time. Without `since`, it
 * returns no pushes. An id cannot be the cursor, because transactions do not commit in the order of their ids. The `xid
 * >=` test adds nothing to the visibility test, but is a range that an index can serve.
 */
export function readPushes(db: Queryable, since: string | undefined): Promise<PushBatch> {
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
