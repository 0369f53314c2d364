// Stored events, as people look them up.
import { z } from 'zod';
import { type Caller, NO_TENANT, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { shownHostId, shownJson, shownTenant, shownTime, storedText } from '../api/fields.ts';
import { definitionId, hostId } from '../api/host-id.ts';
import { listQuery, type Page, readPage } from '../api/paging.ts';
import { parseRange, timeRange } from '../api/time.ts';
import { conflict, notFound } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { all, between, equals, refersTo, sql } from '../db/sql.ts';
import { jobsOfEvent, jobView } from '../jobs/views.ts';
import { eventType } from './schema.ts';

export const eventView = z.object({
  eventId: z.string(),
  type: z.string(),
  tenantId: shownTenant,
  instanceId: shownHostId,
  definitionId: shownHostId,
  taskId: shownHostId.nullable(),
  title: z.string().nullable(),
  serialNo: z.string().nullable(),
  bizId: z.string().nullable(),
  sourceId: z.int().nullable(),
  imported: z.boolean(),
  occurredAt: shownTime,
  createdAt: shownTime,
});
type EventRow = z.input<typeof eventView>;

/** `payload` is null for an event published by SQL that has not passed validation. */
export const eventDetail = eventView.extend({ payload: shownJson.nullable(), jobs: z.array(jobView) });
nameSchemas({ StoredEvent: eventView, EventDetail: eventDetail });

export const eventQuery = listQuery.extend({
  instanceId: hostId.optional(),
  serialNo: storedText(256).optional(),
  bizId: storedText(256).optional(),
  definitionId: definitionId.optional(),
  type: eventType.optional(),
  ...timeRange,
});

const COLUMNS = sql`
  event.event_id, event.type, event.tenant_id, event.instance_id, event.definition_id, event.task_id,
  event.source_id, event.imported, event.occurred_at, event.created_at, left(instance.title, 1000) as title, instance.serial_no, instance.biz_id`;
const EVENTS = sql`zenith_bus.events event`;
const JOINS = sql`left join zenith_bus.instances instance using (instance_id, tenant_id)`;

export function listEvents(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof eventQuery>,
  zone: string,
): Promise<Page<EventRow>> {
  const where = [
    visibleTo(caller, 'event.tenant_id', query.tenantId),
    equals('event.instance_id', query.instanceId),
    equals('event.definition_id', query.definitionId),
    equals('event.type', query.type),
    refersTo(
      'event.instance_id, event.tenant_id',
      sql`select instance_id, tenant_id from zenith_bus.instances`,
      equals('serial_no', query.serialNo),
      equals('biz_id', query.bizId),
    ),
    between('event.occurred_at', parseRange(query, zone)),
  ];
  return readPage(db, { select: COLUMNS, from: EVENTS, joins: JOINS, where, orderBy: sql`event.seq desc` }, query);
}

export async function getEvent(
  db: Queryable,
  caller: Caller,
  eventId: string,
  tenantId: string | undefined,
): Promise<z.input<typeof eventDetail>> {
  const [event, another] = await db.query<EventRow & { seq: number; payload: string | null }>(sql`
    select ${COLUMNS}, event.seq, event.body as payload from ${EVENTS} ${JOINS}
    where ${all(equals('event.event_id', eventId), visibleTo(caller, 'event.tenant_id', tenantId))}
    order by event.tenant_id limit 2`);
  if (!event) throw notFound(text('event', '事件'));
  if (another && event.tenantId !== NO_TENANT) {
    const message = text(
      'Several tenants have this eventId. Add ?tenantId=.',
      '多个租户存在该 eventId，请加上 ?tenantId=。',
    );
    throw conflict('ambiguous_event_id', message);
  }
  return { ...event, jobs: await jobsOfEvent(db, caller, event.seq) };
}
