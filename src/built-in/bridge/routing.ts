// Where a result goes: to its bizType's handlers, else to the host port, else nowhere until somebody serves it.
import { unique } from '../../base/collections.ts';
import type { Queryable } from '../../db/database.ts';
import { assignments, sql, toJson } from '../../db/sql.ts';
import { hostGate, isOfferedAnywhere } from '../../host/gates.ts';
import type { Job } from '../../jobs/job.ts';
import type { Refusal } from '../../jobs/refusals.ts';
import { handlerGate, type Report, readHandled } from './handlers.ts';

export const BRIDGE_JOB = 'bridge_call';
const UNHANDLED_GATE = 'bridge_unhandled';

interface Route {
  gate: string;
  orderKey?: string;
  payload: Report;
}

/** Gives the function that routes a result with one of these business types. */
export async function readRoutes(
  db: Queryable,
  bizTypes: string[],
): Promise<(result: Omit<Report, 'toHost' | 'unhandled'>) => Route> {
  const handled = await readHandled(db, unique(bizTypes));
  const hostServes = await isOfferedAnywhere(db, 'workflowResult');
  return ({ bizType, result, instance }) => {
    // All of a bizType's results go one way, so that they stay in order.
    const own = handled.filter((row) => row.bizType === bizType);
    const toHost = own.length === 0;
    const payload = { bizType, result, instance, toHost };
    if (toHost ? !hostServes : !own.some((row) => row.result === result)) {
      return { gate: UNHANDLED_GATE, payload: { ...payload, unhandled: true } };
    }
    const gate = toHost ? hostGate('workflowResult') : handlerGate(bizType);
    return { gate, orderKey: `${gate} ${instance}`, payload };
  };
}

/** Routes a skipped result anew, for a retry. It must still be the next that its instance's business module hears. */
export async function reroute(tx: Queryable, job: Job): Promise<Refusal | undefined> {
  const report = job.payload as Report;
  const { gate, orderKey, payload } = (await readRoutes(tx, [report.bizType]))(report);
  if (payload.unhandled) return 'noHandler';

  // No claim at this gate can then start a later result until this commits, and from then on the order key holds.
  await tx.query(sql`select key from zenith_bus.gates where key = ${gate} for no key update`);
  const later = await tx.query(sql`
    select job.id from zenith_bus.events own
    join zenith_bus.events later on (later.instance_id, later.tenant_id) = (own.instance_id, own.tenant_id)
    join zenith_bus.workflow_jobs job on job.event_seq = later.seq and job.job_type = ${BRIDGE_JOB}
    where own.seq = ${job.eventSeq} and later.seq > own.seq
      and (job.status in ('running', 'success') or job.may_have_arrived)
      and job.gate <> ${UNHANDLED_GATE}
    union all
    -- Retention has deleted a later event, and with it the record of what was sent.
    select as_of_seq from zenith_bus.events own join zenith_bus.instances using (instance_id, tenant_id)
    where own.seq = ${job.eventSeq} and as_of_seq > own.seq
      and not exists (select from zenith_bus.events where seq = as_of_seq)
    limit 1`);
  if (later.length > 0) return 'laterResultSent';

  await tx.query(sql`
    update zenith_bus.workflow_jobs set ${assignments({ gate, orderKey, payload: toJson(payload) })} where id = ${job.id}`);
  return undefined;
}
