// The log that answers "why was I not told?": each notification, with what became of it in each channel.
import { z } from 'zod';
import { visibleTo } from '../../api/caller.ts';
import { storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, pageOf, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { shownHostId, shownTenant, shownTime } from '../../api/shown.ts';
import type { Locale } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { equals, type Sql, sql } from '../../db/sql.ts';
import type { InstanceKey } from '../../events/dispatched.ts';
import { JOB_STATUSES } from '../../jobs/job.ts';
import { type OutsideChannel, REASONS, type Reason } from './channels.ts';

/** The user of an entry for a task that nobody could be told of. */
export const NOBODY = '';

const channelEntry = z.object({
  /** `queued` and `held` have a job, whose status says how the send went. */
  decision: z.enum(['sent', 'queued', 'held', 'notSent']),
  reason: z.string().nullable(),
  reasonText: z.string().nullable(),
  job: z.object({ id: z.int(), status: z.enum(JOB_STATUSES) }).nullable(),
});
type ChannelEntry = z.infer<typeof channelEntry>;

export const logEntry = z.object({
  id: z.int(),
  tenantId: shownTenant,
  userId: shownHostId.nullable(),
  userName: z.string().nullable(),
  kind: z.string(),
  title: z.string(),
  eventId: z.string().nullable(),
  instanceId: shownHostId,
  taskId: shownHostId.nullable(),
  inApp: channelEntry,
  email: channelEntry,
  sms: channelEntry,
  createdAt: shownTime,
});

type LogRow = z.input<typeof logEntry> &
  Record<'inAppReason' | 'emailReason' | 'smsReason', Reason | null> &
  Record<'emailJob' | 'smsJob', ChannelEntry['job']>;

export function messageKey(channel: OutsideChannel, notificationId: number | ''): string {
  return `${channel}:${notificationId}`;
}

const jobOf = (channel: OutsideChannel): Sql => sql`(
  select json_build_object('id', id, 'status', status) from zenith_bus.workflow_jobs
  where event_seq = notification.event_seq and idempotency_key = ${messageKey(channel, '')} || notification.id)`;

const COLUMNS = sql`
  notification.*, ${jobOf('email')} as email_job, ${jobOf('sms')} as sms_job,
  (select event_id from zenith_bus.events where seq = notification.event_seq),
  (select name from zenith_bus.recipients
    where (tenant_id, user_id) = (notification.tenant_id, notification.user_id collate "default")) as user_name`;

function entryOf(reason: Reason | null, job: ChannelEntry['job'], locale: Locale): ChannelEntry {
  const decision = job ? (reason ? 'held' : 'queued') : reason ? 'notSent' : 'sent';
  return { decision, reason, reasonText: reason && REASONS[reason][locale], job };
}

function showEntry(row: LogRow, locale: Locale): z.input<typeof logEntry> {
  return {
    ...row,
    userId: row.userId === NOBODY ? null : row.userId,
    inApp: entryOf(row.inAppReason, null, locale),
    email: entryOf(row.emailReason, row.emailJob, locale),
    sms: entryOf(row.smsReason, row.smsJob, locale),
  };
}

/** An instance's entries. `rest` is a further condition, with the order and limit. */
export async function readLog(
  db: Queryable,
  key: InstanceKey,
  rest: Sql,
  locale: Locale,
): Promise<z.input<typeof logEntry>[]> {
  const rows = await db.query<LogRow>(sql`
    select ${COLUMNS} from zenith_bus.notifications notification
    where instance_id = ${key.instanceId} and tenant_id = ${key.tenantId} and ${rest}`);
  return rows.map((row) => showEntry(row, locale));
}

export function logRoute(db: Queryable): Route {
  return route({
    method: 'GET',
    path: '/api/workflows/notifications',
    summary: 'The notification log, with the reason for each message that was not sent',
    access: 'workflow:notification:view',
    query: listQuery.extend({
      userId: hostId.optional(),
      instanceId: hostId.optional(),
      kind: storedText(32).optional(),
    }),
    reply: pageOf(logEntry),
    async handle({ caller, query, locale }) {
      const where = [
        visibleTo(caller, 'tenant_id', query.tenantId),
        equals('user_id', query.userId),
        equals('instance_id', query.instanceId),
        equals('kind', query.kind),
      ];
      const listing = {
        select: COLUMNS,
        from: sql`zenith_bus.notifications notification`,
        where,
      };
      const page = await readPage<LogRow>(db, listing, query);
      return { ...page, list: page.list.map((row) => showEntry(row, locale)) };
    },
  });
}
