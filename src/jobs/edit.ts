// Changes that a job type makes to its own jobs, outside their attempts.

import type { Queryable, Writable } from '../db/database.ts';
import { assignments, type Sql, sql, table, toJson } from '../db/sql.ts';
import { BACKLOGS, IS_IN_THAT_BACKLOG } from './conditions.ts';
import type { Reopening } from './job.ts';

/** For a job in the queue. */
export async function changeJob(tx: Queryable, id: number, change: Partial<Reopening>): Promise<void> {
  await tx.query(
    sql`update zenith_bus.job_queue set ${assignments({ ...change, payload: toJson(change.payload) })} where id = ${id}`,
  );
}

/** Makes those of a tenant's waiting jobs that meet a condition due at once. One that is being changed is passed over. */
export async function makeDue(tx: Writable, jobType: string, tenantId: string, condition: Sql): Promise<void> {
  await tx.query(sql`
    update zenith_bus.job_queue set run_at = now(), scheduled_at = now()
    where id = any (array(
      select id from ${BACKLOGS}, lateral (
        select id from zenith_bus.job_queue job where ${IS_IN_THAT_BACKLOG} and run_at > now() and ${condition}
        for no key update skip locked) later
      where backlog.job_type = ${jobType} and backlog.tenant_id = ${tenantId}))`);
  tx.signal(jobType);
}

/** Empties the answers that the attempts of these jobs recorded. */
export async function eraseAnswers(tx: Queryable, ids: number[]): Promise<void> {
  await updateAttempts(tx, ids, sql`response_body = null`);
}

/**
 * Empties these locked jobs and their attempts. `payload` is the expression of what each keeps. A job that loses its
 * lease cannot record the answer to a send in flight, which may quote what was erased.
 */
export async function eraseContents(tx: Queryable, ids: number[], payload: Sql, keepsLease: Sql): Promise<void> {
  for (const name of ['job_queue', 'job_history']) {
    await tx.query(
      sql`update ${table(name)} set idempotency_key = 'erased ' || id, payload = ${payload} where id = any (${ids})`,
    );
  }
  await tx.query(
    sql`update zenith_bus.job_queue set lease_token = null, lease_until = null where id = any (${ids}) and not ${keepsLease}`,
  );
  await updateAttempts(
    tx,
    ids,
    sql`request_url = null, request_headers = null, response_body = null, error_message = null`,
  );
}

async function updateAttempts(tx: Queryable, jobIds: number[], change: Sql): Promise<void> {
  await tx.query(sql`update zenith_bus.attempts set ${change} where job_id = any (${jobIds})`);
  await tx.query(sql`update zenith_bus.job_history set ${change} where id = any (${jobIds})`);
}
