// Keeps an erased person's inbox and cards from filling again with what was under way when they were erased.
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { UserKey } from './user.ts';

export async function recordErasure(tx: Queryable, { tenantId, userId }: UserKey): Promise<void> {
  await tx.query(sql`
    insert into zenith_bus.erasures values (${tenantId}, ${userId}, nextval('zenith_bus.events_seq_seq'))
    on conflict (tenant_id, user_id) do update set seq = excluded.seq`);
}

const IS_OF_INSTANCE = sql`instance_id = "instanceId" and tenant_id = "tenantId"`;

/**
 * For the rows of a `valuesOfEach` of notifications or cards. A row about a task dates from its offer to this user or,
 * as for an escalation, from its first offer. Any other row dates from the start of its instance. `offset 0` keeps the
 * subquery one index look-up for each row.
 */
export const IS_NOT_ERASED = sql`not exists (
  select from zenith_bus.erasures erasure where tenant_id = "tenantId" and user_id = "userId" and erasure.seq > coalesce(
    (select (offer -> 1)::bigint from zenith_bus.tasks, jsonb_array_elements(offers) offer
      where ${IS_OF_INSTANCE} and task_id = "taskId" order by offer ->> 0 <> "userId", 1 limit 1),
    (select first_seq from zenith_bus.instances where ${IS_OF_INSTANCE} and "taskId" is null),
    "eventSeq")
  offset 0)`;
