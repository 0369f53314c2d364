// Finds the jobs that hold something of one person, and empties them. Every look-up is by a job's event and key,
// whose unique index exists anyway. Each `offset 0` keeps the planner from reading the whole ledger instead.
import type { Caller } from '../../api/caller.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { cancel, lockJobs } from '../../jobs/repair.ts';
import { MESSAGE_JOB } from '../../messages/send.ts';
import type { UserKey } from '../../messages/user.ts';
import { DECISION_JOB } from '../chat/decision.ts';
import { CHANNELS } from '../notifications/kinds.ts';
import { messageKey, NOBODY } from '../notifications/log.ts';

export interface PersonalJob {
  id: number;
  isToCancel: boolean;
}

export type SourceTable = 'notifications' | 'chat_messages' | 'cards';

const JOBS = sql`
  select id, job_type <> ${DECISION_JOB} and status in ('pending', 'running', 'retrying', 'dead') as is_to_cancel
  from zenith_bus.workflow_jobs`;

function keyStartsWith(prefix: string): Sql {
  return sql`idempotency_key between ${prefix} and ${`${prefix}\u{10ffff}`}`;
}

/** The jobs that rewrote a chat message. Those made after retention deleted its event have none. */
export function updatesOf(message: Sql): Sql {
  const isUpdate = sql`${keyStartsWith('chat update ')} and order_key = 'chat message ' || ${message}.id`;
  return sql`
    (${JOBS} where event_seq = ${message}.event_seq and ${isUpdate} offset 0)
    union all (${JOBS} where event_seq is null and ${isUpdate} offset 0)`;
}

/** For each table, gives the jobs that these rows of it have caused. */
export const JOB_SOURCES: Record<SourceTable, (db: Queryable, ids: number[]) => Promise<PersonalJob[]>> = {
  // By key and not by addressee, which the messages that 0.1.0 sent do not have.
  notifications: (db, ids) =>
    db.query(sql`
      select job.* from zenith_bus.notifications own,
        unnest(${CHANNELS.map((channel) => messageKey(channel, ''))}::text[]) prefix,
        lateral (${JOBS} where event_seq = own.event_seq and idempotency_key = prefix || own.id offset 0) job
      where own.id = any (${ids})`),
  chat_messages: (db, ids) =>
    db.query(sql`
      select job.* from zenith_bus.chat_messages own, lateral (
        (${JOBS} where event_seq = own.event_seq and idempotency_key = 'chat again ' || own.id offset 0)
        union all ${updatesOf(sql`own`)}) job
      where own.id = any (${ids})`),
  cards: (db, ids) =>
    db.query(sql`
      select job.* from zenith_bus.cards own, lateral (
        ${JOBS} where event_seq = own.event_seq and ${keyStartsWith('decision ')} and payload ->> 'userId' = own.user_id
        offset 0) job
      where own.id = any (${ids})`),
};

/** Digests, and what a card caused after retention had deleted its event. */
export function findJobsWithoutEvent(db: Queryable, { tenantId, userId }: UserKey): Promise<PersonalJob[]> {
  const having = (prefix: string): Sql => sql`
    ${JOBS} where event_seq is null and ${keyStartsWith(prefix)} and tenant_id || '' = ${tenantId}
      and coalesce(payload -> 'addressee' ->> 'userId', payload ->> 'userId') = ${userId}`;
  const digests = `digest ${JSON.stringify([tenantId, userId]).slice(0, -1)},`;
  // The `|| ''` above keeps the planner from reading all the tenant's jobs by their index.
  return db.query(sql`${having(digests)} union all ${having('chat again ')} union all ${having('decision ')}`);
}

export async function eraseJobs(ledger: Ledger, tx: Writable, caller: Caller, found: PersonalJob[]): Promise<void> {
  if (found.length === 0) return;
  const ids = found.map(({ id }) => id);
  // A decision is not cancelled: one that may have reached the host still needs a person to settle it.
  const unfinished = (await lockJobs(tx, caller, ids)).filter(
    (job) => job.jobType !== DECISION_JOB && !cancel.refusal(job),
  );
  if (unfinished.length > 0) await cancel.apply(ledger, tx, caller, unfinished);

  // Without its lease token, a send that is in flight cannot record an answer, which may quote the address.
  // A message to nobody is skipped if it is retried, as is a decision whose card is gone.
  await tx.query(sql`
    update zenith_bus.workflow_jobs set
      idempotency_key = 'erased ' || id,
      lease_token = case when job_type = ${DECISION_JOB} then lease_token end,
      lease_until = case when job_type = ${DECISION_JOB} then lease_until end,
      payload = case job_type
        when ${MESSAGE_JOB} then json_build_object(
          'connectorId', payload -> 'connectorId', 'addressee', json_build_object('userId', ${NOBODY}::text))
        when ${DECISION_JOB} then (payload::jsonb - 'call')::json
        else payload end
    where id = any (${ids})`);
  await tx.query(sql`
    update zenith_bus.attempts set request_url = null, request_headers = null, response_body = null, error_message = null
    where job_id = any (${ids})`);
  await tx.query(sql`
    update zenith_bus.audit_log set details = details - 'note'
    where target_type = 'job' and target_id = any (${ids.map(String)}) and action = 'job.resolve'`);
}
