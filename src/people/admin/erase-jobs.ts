// Finds the jobs that hold one person's data, and empties them. Every look-up is by a job's event and idempotency key,
// which already have an index. Each `offset 0` stops the planner from flattening its subquery into a join, which
// could scan the whole ledger.

import type { Caller } from '../../api/caller.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import { eraseContents } from '../../jobs/edit.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { cancel, lockJobs } from '../../jobs/repair.ts';
import { RENEWAL } from '../chat/updates.ts';
import { DECISION_JOB } from '../decisions/decision.ts';
import { CHANNELS } from '../directory/kinds.ts';
import type { UserKey } from '../directory/user.ts';
import { MESSAGE_JOB } from '../messages.ts';
import { messageKey, NOBODY } from '../notices/notice.ts';

export interface PersonalJob {
  id: number;
  isToCancel: boolean;
}

export type SourceTable = 'notifications' | 'chat_messages' | 'cards';

const SELECT_JOBS = sql`
  select id, job_type <> ${DECISION_JOB} and status in ('pending', 'running', 'retrying', 'dead') as is_to_cancel
  from zenith_bus.workflow_jobs`;

/** A range of the index: keys have the "C" collation, and U+10FFFF is the highest character. */
function keyStartsWith(prefix: string): Sql {
  return sql`idempotency_key between ${prefix} and ${`${prefix}\u{10ffff}`}`;
}

/** The jobs that updated a chat message. A job made after retention deleted the message's event has no `event_seq`. */
export function selectUpdateJobs(message: Sql): Sql {
  const isUpdate = sql`${keyStartsWith('chat update ')} and order_key = 'chat message ' || ${message}.id`;
  return sql`
    (${SELECT_JOBS} where event_seq = ${message}.event_seq and ${isUpdate} offset 0)
    union all (${SELECT_JOBS} where event_seq is null and ${isUpdate} offset 0)`;
}

/** For each table, a function that finds the jobs which the given rows caused. */
export const JOB_FINDERS: Record<SourceTable, (db: Queryable, ids: number[]) => Promise<PersonalJob[]>> = {
  notifications: (db, ids) =>
    db.query(sql`
      select job.* from zenith_bus.notifications own,
        unnest(${CHANNELS.map((channel) => messageKey(channel, ''))}::text[]) prefix,
        lateral (${SELECT_JOBS} where event_seq = own.event_seq and idempotency_key = prefix || own.id offset 0) job
      where own.id = any (${ids})`),
  chat_messages: (db, ids) =>
    db.query(sql`
      select job.* from zenith_bus.chat_messages own, lateral (
        (${SELECT_JOBS} where event_seq = own.event_seq and idempotency_key in ('chat again ' || own.id, 'chat again ' || own.id || ${RENEWAL}) offset 0)
        union all ${selectUpdateJobs(sql`own`)}) job
      where own.id = any (${ids})`),
  cards: (db, ids) =>
    db.query(sql`
      select job.* from zenith_bus.cards own, lateral (
        ${SELECT_JOBS} where event_seq = own.event_seq and ${keyStartsWith('decision ')} and payload ->> 'userId' = own.user_id
        offset 0) job
      where own.id = any (${ids})`),
};

/** Finds digests, and the jobs that a card caused after retention had deleted its event. */
export function findJobsWithoutEvent(db: Queryable, { tenantId, userId }: UserKey): Promise<PersonalJob[]> {
  // `|| ''` hides `tenant_id` from the planner, which might otherwise read all the tenant's jobs by that column's
  // index.
  const selectByPrefix = (prefix: string): Sql => sql`
    ${SELECT_JOBS} where event_seq is null and ${keyStartsWith(prefix)} and tenant_id || '' = ${tenantId}
      and coalesce(payload -> 'addressee' ->> 'userId', payload ->> 'userId') = ${userId}`;
  const digestPrefix = `digest ${JSON.stringify([tenantId, userId]).slice(0, -1)},`;
  return db.query(
    sql`${selectByPrefix(digestPrefix)} union all ${selectByPrefix('chat again ')} union all ${selectByPrefix('decision ')}`,
  );
}

export async function eraseJobs(ledger: Ledger, tx: Writable, caller: Caller, found: PersonalJob[]): Promise<void> {
  if (found.length === 0) return;
  const ids = found.map(({ id }) => id);
  // A decision is not cancelled, because one that may have reached the host still needs an operator to resolve it.
  const unfinished = (await lockJobs(tx, caller, ids)).filter(
    (job) => job.jobType !== DECISION_JOB && !cancel.refusal(job),
  );
  if (unfinished.length > 0) await cancel.apply(ledger, tx, caller, unfinished);

  // If it is retried, a message whose addressee is NOBODY is skipped, as is a decision whose card is gone.
  const payload = sql`case job_type
    when ${MESSAGE_JOB} then json_build_object(
      'connectorId', payload -> 'connectorId', 'addressee', json_build_object('userId', ${NOBODY}::text))
    when ${DECISION_JOB} then (payload::jsonb - 'call')::json
    else payload end`;
  await eraseContents(tx, ids, payload, sql`job_type = ${DECISION_JOB}`);
  await tx.query(sql`
    update zenith_bus.audit_log set details = details - 'note'
    where target_type = 'job' and target_id = any (${ids.map(String)}) and action = 'job.resolve'`);
}
