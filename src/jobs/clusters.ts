// A cluster is the dead jobs that share a target and a cause.

import { z } from 'zod';
import type { Caller } from '../api/caller.ts';
import { visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { batchResult, shownTime, storedText } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { inBatches } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { IS_DEAD } from './conditions.ts';
import { targetName } from './gates.ts';
import { DEAD_REASONS } from './job.ts';
import type { Ledger } from './ledger.ts';
import { MAX_ERROR_CODE_LENGTH } from './ledger.ts';
import type { Repair, RepairResult } from './repair.ts';
import { repairJobs, summarise } from './repair.ts';

const MAX_CLUSTERS = 200;
/** For one request, which is made of transactions of `BATCH_SIZE`. */
const MAX_REPAIRED = 5_000;
const BATCH_SIZE = 250;

export const failureCluster = z.object({
  jobType: z.string(),
  target: z.string(),
  targetName: z.string().nullable(),
  subscriptionId: z.int().nullable(),
  deadReason: z.enum(DEAD_REASONS),
  errorCode: z.string().nullable(),
  errorMessage: z.string().nullable(),
  count: z.int(),
  /** Its receiver is now said to drop repeats, and these jobs would be sent under the keys that they had. */
  dropsRepeats: z.boolean(),
  /** Its receiver has a `confirmUrl`. */
  canBeAsked: z.boolean(),
  firstAt: shownTime,
  lastAt: shownTime,
});
nameSchemas({ FailureCluster: failureCluster });

export function clusterFailures(
  db: Queryable,
  caller: Caller,
  tenantId?: string,
): Promise<z.input<typeof failureCluster>[]> {
  return db.query(sql`
    select cluster.*, ${targetName(sql`cluster.target`)} as target_name,
      gate.repeat = 'deduplicated' and error_code is distinct from 'restored' as drops_repeats,
      gate.confirms and error_code is distinct from 'restored' as can_be_asked, (
      select error_message from zenith_bus.attempts
      where id = (select execution_id from zenith_bus.job_queue where id = newest_id))
    from (
      -- Only columns that the index of dead jobs has.
      select job_type, gate as target, subscription_id, dead_reason, error_code,
             count(*), min(finished_at) as first_at, max(finished_at) as last_at, max(id) as newest_id
      from zenith_bus.job_queue job where ${IS_DEAD} and ${visibleTo(caller, 'tenant_id', tenantId)}
      group by job_type, gate, subscription_id, dead_reason, error_code
      order by count(*) desc limit ${MAX_CLUSTERS}
    ) cluster join zenith_bus.gates gate on key = target
    order by count desc`);
}

export const clusterChoice = z.strictObject({
  tenantId: hostId.nullish(),
  target: storedText(512),
  deadReason: z.enum(DEAD_REASONS),
  errorCode: storedText(MAX_ERROR_CODE_LENGTH).nullable(),
  lastAt: z.iso
    .datetime({ offset: true })
    .describe("The cluster's, as it was seen. Jobs that have died since are left alone"),
  afterId: z.int().min(0).default(0).describe('The nextAfterId of the last reply, to go on from there'),
  dryRun: z.boolean().default(false).describe('Only count the jobs'),
});

export const clusterResult = batchResult.extend({ nextAfterId: z.int().nullable() });

export async function repairCluster(
  ledger: Ledger,
  caller: Caller,
  choice: z.output<typeof clusterChoice>,
  repair: Repair,
): Promise<z.input<typeof clusterResult>> {
  const { target, deadReason, errorCode, afterId } = choice;
  // A reply's times are cut to milliseconds.
  const before = new Date(Date.parse(choice.lastAt) + 1);
  const members = sql`
    from zenith_bus.job_queue job where gate = ${target} and dead_reason = ${deadReason} and error_code is not distinct from ${errorCode}
      and finished_at < ${before} and id > ${afterId} and ${visibleTo(caller, 'tenant_id', choice.tenantId ?? undefined)}`;
  if (choice.dryRun)
    return {
      ...(await one<{ count: number }>(ledger.db, sql`select count(*) ${members}`)),
      skipped: {},
      nextAfterId: null,
    };

  const ids = (await ledger.db.query<{ id: number }>(sql`select id ${members} order by id limit ${MAX_REPAIRED}`)).map(
    ({ id }) => id,
  );
  const total: RepairResult = { repaired: [], refusals: [] };
  for (const batch of inBatches(ids, BATCH_SIZE)) {
    const { repaired, refusals } = await repairJobs(ledger, caller, batch, repair, ({ finishedAt }) =>
      finishedAt && finishedAt >= before ? 'triedSince' : undefined,
    );
    total.repaired.push(...repaired);
    total.refusals.push(...refusals);
  }
  return { ...summarise(total), nextAfterId: ids[MAX_REPAIRED - 1] ?? null };
}
