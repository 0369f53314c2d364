// Routes a result to its bizType's handlers, or else to the host port. If neither serves it, its job is skipped and can
// be retried later.
import { unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { hostGate, isOfferedAnywhere } from '../host/gates.ts';
import { lockGate } from '../jobs/gates.ts';
import type { Job, Reopening } from '../jobs/job.ts';
import type { Refusal } from '../jobs/refusals.ts';
import { type BridgePayload, handlerGate, readHandledResults } from './handlers.ts';

export const BRIDGE_JOB = 'bridge_call';
const UNHANDLED_GATE = 'bridge_unhandled';

interface BridgeRoute extends Reopening {
  payload: BridgePayload;
}

/** Loads who serves these business types, and returns a function that routes one result. */
export async function loadBridgeRouter(
  db: Queryable,
  bizTypes: string[],
): Promise<(result: Omit<BridgePayload, 'toHost' | 'unhandled'>) => BridgeRoute> {
  const handled = await readHandledResults(db, unique(bizTypes));
  const hostServes = await isOfferedAnywhere(db, 'workflowResult');
  return ({ bizType, bizId, result, instance, sourceId }) => {
    // All results of one bizType take the same route, so that they stay in order.
    const typeHandlers = handled.filter((row) => row.bizType === bizType);
    const toHost = typeHandlers.length === 0;
    const payload = { bizType, bizId, result, instance, sourceId, toHost };
    if (toHost ? sourceId || !hostServes : !typeHandlers.some((row) => row.result === result)) {
      return { gate: UNHANDLED_GATE, payload: { ...payload, unhandled: true } };
    }
    const gate = toHost ? hostGate('workflowResult') : handlerGate(bizType);
    return { gate, orderKey: `${gate} ${instance}`, payload };
  };
}

/**
 * Routes a skipped result again, for a manual retry. Refuses if a later result of the same instance may have been sent,
 * because the two would arrive out of order.
 */
export async function reroute(tx: Queryable, job: Job): Promise<Refusal | Reopening> {
  const stored = job.payload as BridgePayload;
  const { gate, orderKey, payload } = (await loadBridgeRouter(tx, [stored.bizType]))(stored);
  if (payload.unhandled) return 'noHandler';

  // The gate's lock stops claims from starting a later result until this commits. After that, the order key keeps the
  // order.
  await lockGate(tx, gate);
  const later = await tx.query(sql`
    select job.id from zenith_bus.events own
    join zenith_bus.events later on (later.instance_id, later.tenant_id) = (own.instance_id, own.tenant_id)
    join zenith_bus.workflow_jobs job on job.event_seq = later.seq and job.job_type = ${BRIDGE_JOB}
    where own.seq = ${job.eventSeq} and later.seq > own.seq
      and (job.status in ('running', 'success') or job.may_have_arrived)
      and job.gate <> ${UNHANDLED_GATE}
    union all
    -- If retention has deleted a later event, its jobs are gone too, so assume that its result was sent.
    select id from zenith_bus.events own join zenith_bus.facts using (instance_id, tenant_id)
    where own.seq = ${job.eventSeq} and id > own.seq and carries > 0 and facts.body ~ '"type" ?: ?"instance[.]'
      and not exists (select from zenith_bus.events where seq = id)
    limit 1`);
  return later.length > 0 ? 'laterResultSent' : { gate, orderKey, payload };
}
