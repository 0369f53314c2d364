// Reminders wait in their own table, and become notifications and jobs only when they are due.

import type { News } from '../../approvals/news.ts';
import type { OfferedTask, TaskBrief } from '../../approvals/offers.ts';
import { type InstanceRow, PERSON_BYTES, readInstanceRows, readTasks } from '../../approvals/rows.ts';
import { countWithin, indexBy, unique } from '../../base/collections.ts';
import { errorFields, type Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import { MIB } from '../../base/memory.ts';
import type { Database, Queryable, Writable } from '../../db/database.ts';
import { DatabaseUnavailable } from '../../db/errors.ts';
import { type Sql, sql, toJson, valuesOfEach } from '../../db/sql.ts';
import { instanceKey } from '../../events/opened.ts';
import type { RemindRule } from '../../events/schema.ts';
import { CHANNELS } from '../directory/kinds.ts';
import type { Clock } from '../directory/schedule.ts';
import { buildTaskSubject } from '../directory/subject.ts';
import { messageKey, type Notice, type NotifyDeps } from './notice.ts';
import { notify } from './notify.ts';

const POLL_MS = 500;
const BATCH_SIZE = 200;
const BATCH_BYTES = 2 * MIB;
/**
 * Some hosts write the year 9999 for a task that is never due. Due times are capped here, because PostgreSQL cannot
 * read JSON's spelling of a later year.
 */
const LATEST_DUE_MS = Date.parse('9999-12-31');
/** How often a suspended instance's reminder looks whether it may go on. */
const SUSPENDED_MS = 60_000;
/** Later reminders are at least `MIN_REPEAT_MS` apart, and each replaces the one before it if that is unread. */
const KEPT_REMINDERS = 5;
const MIN_REPEAT_MS = 60_000;

/**
 * For a row called `event`. If it was published again after the restore, its reminders fall due later than they first
 * did, by as long as it is late. One that came with no time may be from just after the backup.
 */
const DOUBTFUL_UNTIL = sql`(
  select restored_at + case when event.same_keys_before is null then '0'
    else greatest('0', event.created_at - case when event.time_supplied then backed_up_at else event.occurred_at end) end
  from zenith_bus.installation)`;

interface Reminder {
  /** The number of the offer that it is for. */
  eventSeq: number;
  tenantId: string;
  instanceId: string;
  taskId: string;
  dueAt: Date;
  sent: number;
  rule: RemindRule;
}

interface DueReminder extends Reminder {
  /** Of the event that made the offer or, if a reading did, of the last one before it. */
  eventId: string | null;
  causeSeq: number | null;
  bytes: number;
  /** What falls due before this time may have been sent before a restore. */
  doubtfulUntil: Date | null;
}

const COLUMN_TYPES = {
  eventSeq: 'bigint',
  tenantId: 'text',
  instanceId: 'text',
  taskId: 'text',
  dueAt: 'timestamptz',
  rule: 'jsonb',
};

export async function scheduleReminders(tx: Queryable, all: News[], clock: Clock): Promise<void> {
  const [offered, rescheduled, withdrawn]: [object[], object[], object[]] = [[], [], []];
  for (const { tenantId, instanceId, seq, settings, changes, task, holders, repair, revision } of all) {
    const rule = settings.remind;
    if (!rule) continue;
    const rowOf = ({ taskId, dueAt = clock.now().getTime() }: TaskBrief, eventSeq?: number): object => {
      return {
        tenantId,
        instanceId,
        taskId,
        eventSeq,
        rule,
        dueAt: new Date(Math.min(dueAt + rule.afterSec * 1000, LATEST_DUE_MS)),
      };
    };
    for (const change of changes) {
      if (change.kind === 'withdrawn') withdrawn.push(rowOf(change.task));
      else if (change.kind === 'offered' && !change.task.isCc) offered.push(rowOf(change.task, seq));
    }
    for (const earlier of repair && !repair.hadReminders ? (revision?.offered ?? []) : []) {
      const seqs = earlier.task.isCc ? [] : unique(earlier.offers.map(([, offerSeq]) => offerSeq));
      offered.push(...seqs.map((offerSeq) => rowOf(earlier.task, offerSeq)));
    }
    if (task?.dueAt && holders.length > 0) rescheduled.push(rowOf(task));
  }

  const matchesGiven = sql`instance_id = "instanceId" and task_id = "taskId" and tenant_id = "tenantId"`;
  const givenRows = (rows: object[]): Sql =>
    sql`json_to_recordset(${toJson(rows)}) as given ("tenantId" text, "instanceId" text, "taskId" text, "dueAt" timestamptz)`;
  if (offered.length > 0)
    await tx.query(sql`insert into zenith_bus.reminders ${valuesOfEach(offered, COLUMN_TYPES)} on conflict do nothing`);
  if (rescheduled.length > 0) {
    const latest = [...indexBy(rescheduled, (row) => toJson({ ...row, dueAt: undefined })).values()];
    await tx.query(
      sql`update zenith_bus.reminders set due_at = "dueAt" from ${givenRows(latest)} where ${matchesGiven} and sent = 0`,
    );
  }
  if (withdrawn.length > 0) {
    // A reminder is kept while any user still holds the offer that its event made. Each offer is `[userId, seq]`.
    await tx.query(sql`
      delete from zenith_bus.reminders using ${givenRows(withdrawn)} where ${matchesGiven} and not exists (
        select from zenith_bus.tasks, jsonb_array_elements(offers) offer where ${matchesGiven} and (offer -> 1)::bigint = event_seq)`);
  }
}

/** Each pass sends one batch for each tenant, so that a tenant with many reminders does not delay the others. */
export function reminderLoop(db: Database, deps: NotifyDeps, log: Log): Loop {
  const loop: Loop = new Loop('Sending reminders', POLL_MS, log, async () => {
    // The recursion skips through the index from tenant to tenant, and reads only each tenant's earliest reminder.
    const tenants = await db.query<{ tenantId: string }>(sql`
      with recursive earliest as (
        (select tenant_id, due_at from zenith_bus.reminders order by 1, 2 limit 1)
        union all
        select next.* from earliest, lateral (
          select tenant_id, due_at from zenith_bus.reminders where tenant_id > earliest.tenant_id order by 1, 2 limit 1) next
      )
      select tenant_id from earliest where due_at <= ${deps.now()}`);
    for (const { tenantId } of tenants) {
      try {
        if ((await db.transaction((tx) => sendDueReminders(tx, tenantId, deps))) > 0) loop.wake();
      } catch (error) {
        if (error instanceof DatabaseUnavailable) throw error;
        log.warn({ tenantId, ...errorFields(error) }, "A tenant's reminders failed, and will be tried again");
      }
    }
  });
  return loop;
}

/** The notifications and the next due times are committed together, so that no reminder is missed or sent twice. */
async function sendDueReminders(tx: Writable, tenantId: string, deps: NotifyDeps): Promise<number> {
  const now = deps.now();
  const isOfInstance = sql`instance_id = due.instance_id and tenant_id = ${tenantId}`;
  // `skip locked` lets several processes share the work. `bytes` estimates what each reminder will load, so that the
  // batch can be cut first. `limit 1` keeps the join with events one index look-up for each reminder.
  const locked = await tx.query<DueReminder>(sql`
    select due.*, event_id, event.seq as cause_seq, ${DOUBTFUL_UNTIL} as doubtful_until,
      coalesce((select bytes + octet_length(state) + octet_length(settings) from zenith_bus.instances where ${isOfInstance}), 0)
      + coalesce((select ${PERSON_BYTES} * jsonb_array_length(offers) from zenith_bus.tasks where ${isOfInstance} and task_id = due.task_id), 0) as bytes
    from (
      select * from zenith_bus.reminders where tenant_id = ${tenantId} and due_at <= ${now}
      order by due_at limit ${BATCH_SIZE} for update skip locked
    ) due left join lateral (
      select event_id, seq, same_keys_before, time_supplied, created_at, occurred_at
      from zenith_bus.events where ${isOfInstance} and seq <= event_seq order by instance_id desc, seq desc limit 1 for key share) event on true
    order by due_at`);
  const due = locked.slice(
    0,
    countWithin(locked, BATCH_BYTES, ({ bytes }) => bytes),
  );
  if (due.length === 0) return 0;
  const tasks = await readTasks(
    tx,
    due.map((reminder) => ({ ...reminder, taskIds: [reminder.taskId] })),
  );
  const instances = await readInstanceRows(tx, due);

  const plans = due.map((reminder, n) =>
    planReminder(reminder, tasks[n]?.[0], instances.get(instanceKey(reminder)), now),
  );
  await notify(
    tx,
    plans.flatMap(({ notices }) => notices),
    deps,
  );
  await removeUnread(
    tx,
    plans.flatMap(({ replaced = [] }) => replaced),
  );
  const rows = due.map(({ eventSeq, taskId }, index) => ({ eventSeq, taskId, ...plans[index]?.next }));
  await tx.query(sql`
    with step as (select * from json_to_recordset(${toJson(rows)}) as step ("eventSeq" bigint, "taskId" text, "dueAt" timestamptz, sent integer)),
    ended as (delete from zenith_bus.reminders using step where event_seq = "eventSeq" and task_id = "taskId" and "dueAt" is null)
    update zenith_bus.reminders set sent = step.sent, due_at = "dueAt" from step
    where event_seq = "eventSeq" and task_id = "taskId" and "dueAt" is not null`);
  return due.length;
}

/** One that has a message's job stays in the log, by which an erasure finds that job. */
async function removeUnread(tx: Queryable, notices: Notice[]): Promise<void> {
  if (notices.length === 0) return;
  const keys = notices.map(({ subject: { instanceId }, tenantId, userId, key }) => ({
    instanceId,
    tenantId,
    userId,
    key,
  }));
  await tx.query(sql`
    with unread as (
      select found.* from json_to_recordset(${toJson(keys)}) as given ("instanceId" text, "tenantId" text, "userId" text, key text),
      lateral (
        select id, exists (
          select from unnest(${CHANNELS.map((channel) => messageKey(channel, ''))}::text[]) prefix,
            lateral (select from zenith_bus.workflow_jobs where event_seq = own.event_seq and idempotency_key = prefix || own.id offset 0) job
        ) as has_job
        from zenith_bus.notifications own
        where (instance_id, tenant_id, user_id, own.key) = ("instanceId", "tenantId", "userId", given.key) and read_at is null limit 1) found
    ), hidden as (
      update zenith_bus.notifications set in_app_reason = 'replaced' where id = any (array(select id from unread where has_job))
    )
    delete from zenith_bus.notifications where id = any (array(select id from unread where not has_job))`);
}

/** The notices to send for a due reminder, those that they replace, and its next turn if it has one. */
function planReminder(
  reminder: DueReminder,
  task: OfferedTask | undefined,
  instance: InstanceRow | undefined,
  now: Date,
): { notices: Notice[]; replaced?: Notice[]; next?: Pick<Reminder, 'dueAt' | 'sent'> } {
  const { tenantId, taskId, eventSeq: seq, sent, rule, dueAt, doubtfulUntil } = reminder;
  const offers = task?.offers ?? [];
  const holders = offers.filter((offer) => offer[1] === seq).map(([userId]) => userId);
  const [holder] = holders;
  if (!task || !instance || holder === undefined) return { notices: [] };

  const doubtfulMs = (doubtfulUntil?.getTime() ?? 0) - dueAt.getTime();
  const sameKeysBefore = doubtfulMs > 0 ? new Date(0) : null;
  const subject = buildTaskSubject(
    { eventId: reminder.eventId ?? '', seq, eventSeq: reminder.causeSeq, sameKeysBefore },
    task.task,
    instance,
  );
  const intervalMs = (rule.everySec ?? rule.afterSec) * 1000;
  if (subject.approval.status === 'suspended') {
    return { notices: [], next: { sent, dueAt: new Date(now.getTime() + Math.min(SUSPENDED_MS, intervalMs)) } };
  }
  const notice = (kind: Notice['kind'], userId: string, heldBy: string, turn = sent): Notice => {
    const detail = `${taskId}\n${turn}`;
    return {
      subject,
      kind,
      tenantId,
      userId,
      key: `${kind} ${seq} ${detail}`,
      detail: seq === reminder.causeSeq ? detail : `${detail}\n${seq}`,
      heldBy: { userId: heldBy, seq },
    };
  };
  const maxTimes = rule.maxTimes ?? (rule.everySec ? Number.POSITIVE_INFINITY : 1);
  // A task that was offered to its holders at different times escalates once, for the earliest offer.
  const isEarliest = offers.every((offer) => offer[1] >= seq);
  const escalations = (isEarliest ? (rule.escalateTo ?? []) : []).map((userId) => notice('escalation', userId, holder));
  if (sent >= maxTimes) return { notices: escalations };

  const notices = holders.map((userId) => notice('reminder', userId, userId));
  const replaced = sent < KEPT_REMINDERS ? [] : holders.map((userId) => notice('reminder', userId, userId, sent - 1));
  // With a repeat interval, the escalation comes one interval after the last reminder. Without one, they are sent
  // together.
  const escalatesLater = Boolean(rule.everySec) && escalations.length > 0;
  if (sent + 1 === maxTimes && !escalatesLater) return { notices: [...notices, ...escalations], replaced };

  const everyMs = sent + 1 < KEPT_REMINDERS ? intervalMs : Math.max(intervalMs, MIN_REPEAT_MS);
  // This reminder is parked, and stands for the repeats that also fell due before the restore. The last turn is kept.
  const turns = Math.max(1, Math.min(Math.ceil(doubtfulMs / everyMs), maxTimes - sent - (escalatesLater ? 0 : 1)));
  // After an outage the interval counts from now, so that missed reminders are not sent in a burst.
  const isLate = doubtfulMs <= 0 && now.getTime() - dueAt.getTime() > Math.max(everyMs / 2, 2 * POLL_MS);
  const next = { sent: sent + turns, dueAt: new Date((isLate ? now : dueAt).getTime() + turns * everyMs) };
  return { notices, replaced, next };
}
