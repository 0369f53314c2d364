// The timeline: an instance's events, with the jobs and notifications that each event caused.
import { z } from 'zod';
import { type Caller, can } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { shownTime } from '../../api/fields.ts';
import { groupBy } from '../../base/collections.ts';
import type { Locale } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { type InstanceKey, isOfInstance } from '../../events/opened.ts';
import { jobView, readJobs } from '../../jobs/views.ts';
import { notificationLogEntry, readNotificationLog } from '../../people/notices/log.ts';
import { instanceDetail } from './views.ts';

const MAX_EVENTS = 500;
/** The limit applies to jobs and to notifications separately. */
const MAX_CAUSED_ROWS = 2_000;

const timelineEvent = z.object({
  eventId: z.string(),
  type: z.string(),
  occurredAt: shownTime,
  jobs: z.array(jobView),
  notifications: z.array(notificationLogEntry),
});

const timelineEvents = z.object({
  /** In the order they were published. */
  events: z.array(timelineEvent),
  /** True if earlier events, jobs or notifications were left out. */
  truncated: z.boolean(),
});

export const timelineView = instanceDetail.extend(timelineEvents.shape);
nameSchemas({ Timeline: timelineView });

export async function readTimelineEvents(
  db: Queryable,
  caller: Caller,
  instance: InstanceKey,
  locale: Locale,
): Promise<z.input<typeof timelineEvents>> {
  // `+ 0` stops the planner from walking the primary key of all events, so that it uses the index on the instance.
  const latest = await db.query<{ seq: number; eventId: string; type: string; occurredAt: Date }>(sql`
    select seq, event_id, type, occurred_at from zenith_bus.events where ${isOfInstance(instance)}
    order by seq + 0 desc limit ${MAX_EVENTS + 1}`);
  const events = latest.slice(0, MAX_EVENTS).reverse();
  const seqs = events.map(({ seq }) => seq);
  const jobs = await readJobs(
    db,
    caller,
    sql`job.event_seq = any (${seqs})`,
    sql`order by job.id desc limit ${MAX_CAUSED_ROWS}`,
  );
  const notifications = can(caller, 'workflow:notification:view')
    ? await readNotificationLog(
        db,
        instance,
        sql`event_seq = any (${seqs}) order by id desc limit ${MAX_CAUSED_ROWS}`,
        locale,
      )
    : [];

  const jobsByEvent = groupBy(jobs.toReversed(), (job) => job.eventId);
  const notificationsByEvent = groupBy(notifications.toReversed(), (entry) => entry.eventId);
  return {
    events: events.map((event) => ({
      ...event,
      jobs: jobsByEvent.get(event.eventId) ?? [],
      notifications: notificationsByEvent.get(event.eventId) ?? [],
    })),
    truncated: latest.length > MAX_EVENTS || Math.max(jobs.length, notifications.length) === MAX_CAUSED_ROWS,
  };
}
