// What the report on approvals counts, in SQL. The list of approvals filters by the same, so a figure and its list agree.
import { z } from 'zod';
import { flag, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { IS_OPEN_TASK } from '../../approvals/rows.ts';
import { all, type Condition, equals, type Sql, sql } from '../../db/sql.ts';

export const OUTCOMES = ['approved', 'rejected', 'returned', 'open', 'overdue'] as const;
export type Outcome = (typeof OUTCOMES)[number];

const OF_INSTANCE = sql`instance_id = instance.instance_id and tenant_id = instance.tenant_id`;

/** The shares of the tasks of `instance`: see approvals/shares.ts. `offset 0` keeps it a look-up by index. */
export const SHARES = sql`
  lateral (select node_key, node_name, due_at, shares from zenith_bus.tasks where ${OF_INSTANCE} offset 0) task,
  jsonb_to_recordset(shares) as share ("holderId" text, name text, outcome text, ms float8, "taskMs" float8)`;

/** Each task has one such share, so these count tasks. */
export const IS_LAST_SHARE = sql`share.outcome <> 'passedOn'`;
/** A step that the engine took by itself was nobody's, and waited for nobody. */
export const WAS_HELD = sql`("holderId" is not null or ms is not null or share.outcome not in ('approved', 'rejected'))`;

export function instanceHas(outcome: Outcome): Sql {
  if (outcome !== 'overdue') return sql`instance.outcome = ${outcome}`;
  return sql`instance.outcome = 'open' and exists (
    select from zenith_bus.tasks where ${OF_INSTANCE} and ${IS_OPEN_TASK} and due_at < now() offset 0)`;
}

export function shareHas(outcome: Outcome): Sql {
  return outcome === 'overdue' ? sql`share.outcome = 'open' and due_at < now()` : sql`share.outcome = ${outcome}`;
}

export const outcomeFilters = z.object({
  outcome: z.enum(OUTCOMES).optional().describe('Of the approval, or of the task that the next three filters select'),
  nodeKey: storedText(1_000).optional(),
  heldById: hostId.optional().describe('This user has had one of its tasks'),
  unclaimed: flag.optional().describe('One of its tasks has waited with no holder'),
});

export function hasOutcome({ outcome, nodeKey, heldById, unclaimed }: z.output<typeof outcomeFilters>): Condition {
  const ofShare = [
    equals('node_key', nodeKey),
    equals('"holderId"', heldById),
    unclaimed && sql`"holderId" is null and ${WAS_HELD}`,
  ];
  if (!ofShare.some(Boolean)) return outcome && instanceHas(outcome);
  return sql`exists (select from ${SHARES} where ${all(...ofShare, outcome && shareHas(outcome))})`;
}
