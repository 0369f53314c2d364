// Settles decisions whose outcome is unknown by what the engine says of their tasks. It sends nothing.
// It looks at what is stored, since the event that ends a task often comes before the decision's own failure.

import { platformCaller } from '../../api/caller.ts';
import { readWithin } from '../../approvals/reading-job.ts';
import type { Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import type { Queryable } from '../../db/database.ts';
import { milliseconds, sql, toJson } from '../../db/sql.ts';
import type { InstanceKey } from '../../events/opened.ts';
import { IS_DEAD } from '../../jobs/conditions.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { conclude, repairJobs } from '../../jobs/repair.ts';
import { DECISION_JOB, ENDING_BY_CHOICE } from './decision.ts';

const POLL_MS = 500;
/** A host may commit just after its gateway has given up, and publish a task's real ending just after a guessed one. */
const GRACE_MS = 2_000;
/** After this long, the instance's own gaps go on doubling from where these have left them. */
const HURRIED_MS = 120_000;
const ENGINE = platformCaller('the engine');

interface Parked extends InstanceKey {
  id: number;
  generation: number;
  msPastGrace: number;
  isSettleable: boolean;
  hasTakenEffect: boolean;
  isClosed: boolean;
}

export function parkedDecisionLoop(ledger: Ledger, log: Log): Loop {
  return new Loop('Settling parked decisions', POLL_MS, log, async () => {
    for (const parked of await findParked(ledger.db)) {
      const { id, generation, hasTakenEffect, isClosed } = parked;
      if (!parked.isSettleable) {
        // At once, and then after gaps that double.
        await readWithin(ledger.db, parked, parked.msPastGrace);
        continue;
      }
      const repair = hasTakenEffect
        ? conclude('success', 'The task has ended as this user decided')
        : conclude(
            'skipped',
            isClosed ? "The task is no longer this user's to decide" : 'The task was still pending afterwards',
          );
      await repairJobs(ledger, ENGINE, [id], repair, (job) =>
        job.generation === generation ? undefined : 'triedSince',
      );
    }
  });
}

/**
 * Those that can be settled, and those that wait for a reading. The card is the newest of the decision's offer, since one
 * that has been revised is replaced.
 */
function findParked(db: Queryable): Promise<Parked[]> {
  const isOfTask = sql`instance_id = payload ->> 'instanceId' and tenant_id = job.tenant_id and task_id = payload ->> 'taskId'`;
  const grace = milliseconds(GRACE_MS);
  return db.query(sql`
    select job.id, job.generation, job.tenant_id, payload ->> 'instanceId' as instance_id, ms_past_grace, is_settleable,
      has_taken_effect, card.state = 'closed' is not false as is_closed
    from zenith_bus.job_queue job
    left join lateral (
      select * from zenith_bus.cards where ${isOfTask} and user_id = payload ->> 'userId' and offer_seq = (payload ->> 'offerSeq')::bigint
      order by id desc limit 1) card on true
    left join lateral (select state, read_pending_at from zenith_bus.tasks where ${isOfTask} limit 1) task on true,
    lateral (
      select card.ending = ${toJson(ENDING_BY_CHOICE)}::json ->> (payload ->> 'choice') and card.taken_by_id is null
        and task.state::json ->> 'assigneeId' = card.user_id as has_taken_effect) judged,
    lateral (
      select floor(extract(epoch from now() - job.finished_at - ${grace}) * 1000)::float8 as ms_past_grace, case
        when card.state <> 'closed' then task.read_pending_at > job.finished_at + ${grace}
        else has_taken_effect or card.updated_at < now() - ${grace} is not false end as is_settleable) timed
    where job.job_type = ${DECISION_JOB} and ${IS_DEAD} and (is_settleable or ms_past_grace between 0 and ${HURRIED_MS})`);
}
