// An instance with its events, and what each of them caused: all that the console's timeline shows.
import { z } from 'zod';
import { type Caller, can } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { shownTime } from '../api/shown.ts';
import { groupBy } from '../base/collections.ts';
import type { Locale } from '../base/text.ts';
import { logEntry, readLog } from '../built-in/notifications/log.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { InstanceKey } from '../events/dispatched.ts';
import { isOfInstance } from '../history/store.ts';
import { jobView, readJobs } from '../jobs/views.ts';
import { instanceDetail } from './views.ts';

const MAX_EVENTS = 500;
/** Of jobs, and of notifications. */
const MAX_CAUSED = 2_000;

const timelineEvent = z.object({
  eventId: z.string(),
  type: z.string(),
  occurredAt: shownTime,
  jobs: z.array(jobView),
  notifications: z.array(logEntry),
});

const timelineEvents = z.object({
  /** In the order they were published. */
  events: z.array(timelineEvent),
  /** There are earlier events, jobs or notifications than these. */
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
  const latest = await db.query<{ seq: number; eventId: string; type: string; occurredAt: Date }>(sql`
    select seq, event_id, type, occurred_at from zenith_bus.events where ${isOfInstance(instance)}
    order by seq + 0 desc limit ${MAX_EVENTS + 1}`);
  const events = latest.slice(0, MAX_EVENTS).reverse();
  const seqs = events.map(({ seq }) => seq);
  const jobs = await readJobs(
    db,
    caller,
    sql`job.event_seq = any (${seqs})`,
    sql`order by job.id desc limit ${MAX_CAUSED}`,
  );
  const notifications = can(caller, 'workflow:notification:view')
    ? await readLog(db, instance, sql`event_seq = any (${seqs}) order by id desc limit ${MAX_CAUSED}`, locale)
    : [];

  const jobsOf = groupBy(jobs.toReversed(), (job) => job.eventId);
  const notificationsOf = groupBy(notifications.toReversed(), (entry) => entry.eventId);
  return {
    events: events.map((event) => ({
      ...event,
      jobs: jobsOf.get(event.eventId) ?? [],
      notifications: notificationsOf.get(event.eventId) ?? [],
    })),
    truncated: latest.length > MAX_EVENTS || Math.max(jobs.length, notifications.length) === MAX_CAUSED,
  };
}
