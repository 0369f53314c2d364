// The notification log: each notification, with what happened to it in each channel and why.

import { z } from 'zod';
import { visibleTo } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { shownHostId, shownTenant, shownTime, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, pageOf, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { mapValues } from '../../base/collections.ts';
import type { Locale } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { equals, join, raw, type Sql, sql } from '../../db/sql.ts';
import type { InstanceKey } from '../../events/opened.ts';
import { JOB_STATUSES } from '../../jobs/job.ts';
import { CHANNELS, type Channel } from '../directory/kinds.ts';
import { REASONS, type Reason } from './channels.ts';
import { messageKey, NOBODY } from './notice.ts';

const channelEntry = z.object({
  /** `queued` and `held` have a job, whose status says how the send went. */
  decision: z.enum(['sent', 'queued', 'held', 'notSent']),
  reason: z.string().nullable(),
  reasonText: z.string().nullable(),
  job: z.object({ id: z.int(), status: z.enum(JOB_STATUSES) }).nullable(),
});
type ChannelEntry = z.infer<typeof channelEntry>;

export const notificationLogEntry = z.object({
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
  chat: channelEntry,
  /** Why the default text was used instead of the template. */
  templateError: z.string().nullable(),
  createdAt: shownTime,
});
nameSchemas({ NotificationLogEntry: notificationLogEntry });

type MessageJob = NonNullable<ChannelEntry['job']> & { errorCode: string | null };

type LogRow = z.input<typeof notificationLogEntry> & {
  inAppReason: Reason | null;
  reasons: Partial<Record<Channel, Reason>> | null;
  jobs: Record<Channel, MessageJob | null>;
};

/** A key and a value for `json_build_object`: the channel, and the job that sends the notification by it. */
const selectChannelJob = (channel: Channel): Sql => sql`${raw(`'${channel}'`)}, (
  select json_build_object('id', id, 'status', status, 'errorCode', error_code) from zenith_bus.workflow_jobs
  where event_seq = notification.event_seq and idempotency_key = ${messageKey(channel, '')} || notification.id)`;

// `notifications.user_id` has the "C" collation. The index of recipients has the default one, which the comparison must
// use.
const COLUMNS = sql`
  notification.*, json_build_object(${join(CHANNELS.map(selectChannelJob))}) as jobs,
  (select event_id from zenith_bus.events where seq = notification.event_seq),
  (select name from zenith_bus.recipients
    where (tenant_id, user_id) = (notification.tenant_id, notification.user_id collate "default")) as user_name`;

function buildChannelEntry(
  storedReason: Reason | null | undefined,
  job: MessageJob | null,
  locale: Locale,
): ChannelEntry {
  const isSkipped = job?.status === 'skipped';
  // A reason found just before sending takes precedence over the one stored with the notification.
  const reasonAtSend = job?.errorCode && Object.hasOwn(REASONS, job.errorCode) ? (job.errorCode as Reason) : undefined;
  const reason = reasonAtSend ?? storedReason ?? null;
  const decision = job && !isSkipped ? (reason ? 'held' : 'queued') : reason ? 'notSent' : 'sent';
  return { decision, reason, reasonText: reason && REASONS[reason][locale], job };
}

function showEntry(row: LogRow, locale: Locale): z.input<typeof notificationLogEntry> {
  const channels = mapValues(row.jobs, (job, channel) =>
    buildChannelEntry(row.reasons ? row.reasons[channel] : 'in_app_only', job, locale),
  );
  return {
    ...row,
    ...channels,
    userId: row.userId === NOBODY ? null : row.userId,
    inApp: buildChannelEntry(row.inAppReason, null, locale),
  };
}

/** Reads an instance's entries. `rest` is a further condition, followed by the order and limit. */
export async function readNotificationLog(
  db: Queryable,
  key: InstanceKey,
  rest: Sql,
  locale: Locale,
): Promise<z.input<typeof notificationLogEntry>[]> {
  const rows = await db.query<LogRow>(sql`
    select ${COLUMNS} from zenith_bus.notifications notification
    where instance_id = ${key.instanceId} and tenant_id = ${key.tenantId} and ${rest}`);
  return rows.map((row) => showEntry(row, locale));
}

export function notificationLogRoute(db: Queryable): Route {
  return route({
    method: 'GET',
    path: '/api/workflows/notifications',
    name: 'listNotifications',
    summary: 'The notification log, with the reason for each message that was not sent',
    access: 'workflow:notification:view',
    query: listQuery.extend({
      userId: hostId.optional(),
      instanceId: hostId.optional(),
      kind: storedText(32).optional(),
    }),
    reply: pageOf(notificationLogEntry),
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
