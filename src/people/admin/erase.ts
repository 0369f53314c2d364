// Erases the contact details and messages of one person. It uses short, indexed transactions, so that other work
// continues meanwhile. Jobs are found through the rows that caused them, and each row is deleted with its jobs, so an
// interrupted erasure can be run again.

import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { lockResource } from '../../access/resource.ts';
import { type Caller, resolveTenant } from '../../api/caller.ts';
import { hostId } from '../../api/host-id.ts';
import { type Route, route } from '../../api/route.ts';
import { inBatches } from '../../base/collections.ts';
import { one, type Queryable, type Writable } from '../../db/database.ts';
import { type Sql, sql, table } from '../../db/sql.ts';
import { eraseAnswers } from '../../jobs/edit.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { recordErasure } from '../directory/erasures.ts';
import type { Recipient } from '../directory/recipients.ts';
import { ownedBy, type UserKey } from '../directory/user.ts';
import {
  eraseJobs,
  findJobsWithoutEvent,
  JOB_FINDERS,
  type PersonalJob,
  type SourceTable,
  selectUpdateJobs,
} from './erase-jobs.ts';
import { countMentions } from './mentions.ts';
import { recipientResource } from './save.ts';

const BATCH_SIZE = 200;
const PHONE_DIGITS = 8;
/**
 * Chat messages come before cards, because deleting a card also deletes its messages, whose jobs could then not be
 * found.
 */
const TABLES: SourceTable[] = ['notifications', 'chat_messages', 'cards'];

const erasedCounts = z.object({
  /** 1 if the person's contact details and preferences were still stored. */
  recipients: z.int(),
  notifications: z.int(),
  cards: z.int(),
  chatMessages: z.int(),
  /** Jobs stay in the ledger, without their addresses and texts. */
  jobs: z.int(),
});

export const erasureResult = z.object({
  dryRun: z.boolean(),
  /** False if this tenant has nothing under this id. Then nothing is done, and the id is not logged. */
  found: z.boolean(),
  erased: erasedCounts,
  /** How many of the jobs were waiting, running or dead. */
  cancelled: z.int(),
  /** Business records that name the person. */
  kept: z.object({ events: z.int(), sheets: z.int() }),
});
type Counts = Pick<z.infer<typeof erasureResult>, 'erased' | 'cancelled'>;

export function eraseRoute(ledger: Ledger): Route {
  return route({
    method: 'POST',
    path: '/api/workflows/recipients/{userId}/erase',
    name: 'eraseRecipient',
    summary: "Erase a person's contact details, preferences and messages",
    access: 'workflow:notification:edit',
    params: z.object({ userId: hostId }),
    // Strict, so that a misspelt `dryRun` erases nothing.
    body: z.strictObject({ dryRun: z.boolean().default(false), tenantId: hostId.nullish() }),
    reply: erasureResult,
    async handle({ caller, params: { userId }, body: { dryRun, tenantId } }) {
      const user = { tenantId: resolveTenant(caller, tenantId), userId };
      const { db } = ledger;
      const counts = await countErasable(db, user);
      const hasData = Object.values(counts.erased).some(Boolean) || (await hasTraces(db, user));
      // Counting the records is slow, so it comes last unless it has to decide whether the id is anybody's.
      const mentions = hasData ? undefined : await countMentions(db, user);
      const found = !mentions || mentions.events + mentions.sheets > 0;
      if (found && !dryRun) await erasePerson(ledger, caller, user, counts);
      return { dryRun, found, ...counts, kept: mentions ?? (await countMentions(db, user)) };
    },
  });
}

/** The ids of the person's rows in a table, in batches. */
async function readIdBatches(db: Queryable, name: SourceTable, user: UserKey): Promise<number[][]> {
  const rows = await db.query<{ id: number }>(sql`select id from ${table(name)} where ${ownedBy(user)}`);
  return inBatches(
    rows.map(({ id }) => id),
    BATCH_SIZE,
  );
}

async function countErasable(db: Queryable, user: UserKey): Promise<Counts> {
  const jobs = new Map<number, PersonalJob>();
  const rows = { notifications: 0, chat_messages: 0, cards: 0 };
  for (const name of TABLES) {
    for (const ids of await readIdBatches(db, name, user)) {
      rows[name] += ids.length;
      for (const job of await JOB_FINDERS[name](db, ids)) jobs.set(job.id, job);
    }
  }
  for (const job of await findJobsWithoutEvent(db, user)) jobs.set(job.id, job);
  const { recipients } = await one<{ recipients: number }>(
    db,
    sql`select count(*) as recipients from zenith_bus.recipients where ${ownedBy(user)}`,
  );
  const { notifications, cards, chat_messages: chatMessages } = rows;
  return {
    erased: { recipients, notifications, cards, chatMessages, jobs: jobs.size },
    cancelled: [...jobs.values()].filter((job) => job.isToCancel).length,
  };
}

/** What an erasure removes without counting it. */
async function hasTraces(db: Queryable, user: UserKey): Promise<boolean> {
  const traces = await db.query(sql`
    select from zenith_bus.sessions where ${ownedBy(user)}
    union all select from zenith_bus.pushes where ${ownedBy(user)}
    union all select from zenith_bus.audit_log where ${isAuditOfSave(user)} and details - 'fields' <> '{}'
    limit 1`);
  return traces.length > 0;
}

function isAuditOfSave({ tenantId, userId }: UserKey): Sql {
  return sql`target_type = 'recipient' and target_id = ${userId} and tenant_id = ${tenantId} and action = 'recipient.save'`;
}

async function erasePerson(ledger: Ledger, caller: Caller, user: UserKey, counts: Counts): Promise<void> {
  const { db } = ledger;
  // The recipient is deleted in the first commit. Only jobs that exist by then can have read an address, and the loops
  // below find all of those.
  await db.transaction(async (tx) => {
    await eraseRecipient(tx, user);
    await recordErasure(tx, user);
    const target = { id: user.userId, tenantId: user.tenantId };
    await audit(tx, caller, 'recipient.erase', target, { ...counts.erased, cancelled: counts.cancelled });
  });
  for (const name of TABLES) {
    for (const ids of await readIdBatches(db, name, user)) {
      await db.transaction(async (tx) => {
        await eraseJobs(ledger, tx, caller, await JOB_FINDERS[name](tx, ids));
        if (name === 'cards') await eraseTakerName(tx, user, ids);
        await tx.query(sql`delete from ${table(name)} where id = any (${ids})`);
      });
    }
  }
  for (const jobs of inBatches(await findJobsWithoutEvent(db, user), BATCH_SIZE)) {
    await db.transaction((tx) => eraseJobs(ledger, tx, caller, jobs));
  }
  await erasePushes(db, user);
}

async function eraseRecipient(tx: Writable, user: UserKey): Promise<void> {
  const { tenantId } = user;
  await lockResource(tx, recipientResource, [tenantId]);
  const [deleted] = await tx.query<Recipient>(
    sql`delete from zenith_bus.recipients where ${ownedBy(user)} returning *`,
  );
  await tx.query(sql`delete from zenith_bus.sessions where ${ownedBy(user)}`);
  // The audit entry of a save holds the person's language.
  await tx.query(sql`
    update zenith_bus.audit_log set details = jsonb_strip_nulls(jsonb_build_object('fields', details -> 'fields'))
    where ${isAuditOfSave(user)}`);
  if (!deleted) return;
  // A connector's test message has no user, so its error can only be matched by the address that it quotes. A
  // provider may quote a number without its country code.
  const addresses = [deleted.email, deleted.phone?.slice(-PHONE_DIGITS), deleted.chatId].filter(Boolean);
  await tx.query(sql`
    update zenith_bus.connector_tests set error_message = null
    where connector_id = any (array(select id from zenith_bus.connectors where tenant_id = ${tenantId} or shared))
      and exists (select from unnest(${addresses}::text[]) address where strpos(lower(error_message), lower(address)) > 0)`);
}

/** The other candidates' cards name who decided, and a chat app's response to their update may repeat the name. */
async function eraseTakerName(tx: Queryable, { tenantId, userId }: UserKey, ownCardIds: number[]): Promise<void> {
  const jobs = await tx.query<{ id: number }>(sql`
    with renamed as (
      update zenith_bus.cards set taken_by_name = null
      where instance_id = any (array(select instance_id from zenith_bus.cards where id = any (${ownCardIds})))
        and tenant_id = ${tenantId} and taken_by_id = ${userId} and taken_by_name is not null
      returning id
    )
    select job.id from zenith_bus.chat_messages message, lateral (${selectUpdateJobs(sql`message`)}) job
    where message.card_id = any (array(select id from renamed))`);
  await eraseAnswers(
    tx,
    jobs.map(({ id }) => id),
  );
}

/** The table holds only the last minute's pushes, so it needs no index by user. */
async function erasePushes(db: Queryable, user: UserKey): Promise<void> {
  await db.query(sql`delete from zenith_bus.pushes where ${ownedBy(user)}`);
  // The `case` keeps other pushes from being parsed, since they may hold text that jsonb refuses.
  await db.query(sql`
    update zenith_bus.pushes set message = jsonb_set(message::jsonb, '{payload,takenByName}', 'null')::text
    where tenant_id = ${user.tenantId} and case when message like '{"type":"chat:card"%'
      then message::jsonb #>> '{payload,takenById}' = ${user.userId} end`);
}
