// Lists, finds and describes instances for the API.
import { z } from 'zod';
import { type Caller, can, resolveLookupTenant, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { shownHostId, shownJson, shownTenant, shownTime, storedText } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { listQuery, type Page, readPage } from '../api/paging.ts';
import { notFound } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { listSheets, sheetView } from '../built-in/archive/store.ts';
import type { Queryable } from '../db/database.ts';
import { contains, equals, sql } from '../db/sql.ts';
import type { InstanceKey } from '../events/dispatched.ts';
import { type DefinitionSettings, instanceSchema } from '../events/schema.ts';
import type { History } from '../history/history.ts';
import { isOfInstance } from '../history/store.ts';
import { entryView, showEntries } from '../history/views.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';

const TEN_YEARS_SEC = 10 * 366 * 24 * 60 * 60;

/** Fields are null for an instance that no event has described, or whose copy retention has deleted. */
export const instanceView = z.object({
  id: shownHostId,
  tenantId: shownTenant,
  definitionId: shownHostId.nullable(),
  title: z.string().nullable(),
  serialNo: z.string().nullable(),
  bizId: z.string().nullable(),
  /** The status as the host published it. */
  status: z.string().nullable(),
  ended: z.boolean(),
  lastEventAt: shownTime,
});
type InstanceRow = z.input<typeof instanceView>;

export const instanceDetail = instanceView.extend({
  definitionName: z.string().nullable(),
  initiatorId: shownHostId.nullable(),
  initiatorName: z.string().nullable(),
  bizType: z.string().nullable(),
  formData: shownJson.nullable(),
  fieldLabels: z.record(z.string(), z.string()),
  history: z.array(entryView),
  /** Empty without the permission to see sheets. */
  sheets: z.array(sheetView),
});
nameSchemas({ Instance: instanceView, InstanceDetail: instanceDetail });
export type InstanceDetail = z.input<typeof instanceDetail>;

export const instanceQuery = listQuery.extend({
  status: storedText(256).optional(),
  definitionId: hostId.optional(),
  keyword: storedText(256).optional(),
  idleForSec: z.coerce.number().int().min(0).max(TEN_YEARS_SEC).optional(),
});

const IS_OF_OUTER_INSTANCE = sql`instance_id = instance.instance_id and tenant_id = instance.tenant_id`;
/**
 * The copies of tasks still have a time after retention has deleted the events. `+ interval '0'` stops the planner from
 * finding the maximum by walking the index on the times of all events.
 */
const LAST_EVENT_AT = sql`greatest(as_of,
  (select max(occurred_at + interval '0') from zenith_bus.events where ${IS_OF_OUTER_INSTANCE}),
  (select max(as_of) from zenith_bus.tasks where ${IS_OF_OUTER_INSTANCE}))`;
const COLUMNS = sql`
  instance_id as id, tenant_id, definition_id, left(title, 1000) as title, serial_no, biz_id, left(status, 256) as status,
  ended, ${LAST_EVENT_AT} as last_event_at`;

export function listInstances(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof instanceQuery>,
): Promise<Page<InstanceRow>> {
  const idleSince = sql`now() - ${query.idleForSec}::integer * interval '1 second'`;
  const where = [
    visibleTo(caller, 'tenant_id', query.tenantId),
    equals('status', query.status),
    equals('definition_id', query.definitionId),
    contains(['title', 'serial_no'], query.keyword),
    // The test of `as_of` is redundant, but spares most rows the subqueries of the last test.
    query.idleForSec !== undefined && sql`not ended and as_of <= ${idleSince} and ${LAST_EVENT_AT} <= ${idleSince}`,
  ];
  return readPage(
    db,
    { select: COLUMNS, from: sql`zenith_bus.instances instance`, where, orderBy: sql`first_seq desc` },
    query,
  );
}

export interface FoundInstance extends InstanceRow, InstanceKey {
  tenantId: string;
  data: string | null;
  settings: string | null;
}

/**
 * Looks in the instance's copy, then its sheets, its events and its tasks. Retention may have deleted any of these, and
 * some events carry no instance.
 */
export async function findInstance(
  db: Queryable,
  caller: Caller,
  instanceId: string,
  givenTenantId: string | undefined,
): Promise<FoundInstance> {
  const tenantId = resolveLookupTenant(caller, givenTenantId);
  const isInstance = tenantId === undefined ? sql`false` : isOfInstance({ tenantId, instanceId });
  for (const source of [
    sql`select ${COLUMNS}, data, settings from zenith_bus.instances instance where ${isInstance}`,
    sql`select title, serial_no, result as status, true as ended, decided_at as last_event_at
        from zenith_bus.archives where ${isInstance} order by decided_at desc, version desc limit 1`,
    // `+ 0` stops the planner from walking the primary key of all events, so that it uses the index on the instance.
    sql`select definition_id, occurred_at as last_event_at from zenith_bus.events where ${isInstance} order by seq + 0 desc limit 1`,
    sql`select as_of as last_event_at from zenith_bus.tasks where ${isInstance} order by as_of desc limit 1`,
  ]) {
    const [row] = await db.query<Pick<FoundInstance, 'lastEventAt'>>(source);
    if (row) return { ...EMPTY_FIELDS, id: instanceId, instanceId, tenantId: tenantId as string, ...row };
  }
  throw notFound(text('instance', '流程实例'));
}

const EMPTY_FIELDS = {
  definitionId: null,
  title: null,
  serialNo: null,
  bizId: null,
  status: null,
  ended: false,
  data: null,
  settings: null,
};

export async function describeInstance(
  db: Queryable,
  caller: Caller,
  found: FoundInstance,
  history: History,
): Promise<InstanceDetail> {
  const instance = found.data ? instanceSchema.parse(parseExact(found.data)) : undefined;
  const settings: DefinitionSettings = JSON.parse(found.settings ?? '{}');
  const submitter = history.entries.find(({ action }) => action === 'submitted')?.user;
  const last = history.entries.at(-1);
  const lastForm =
    last?.form && `{${history.getForm(last).map(([field, json]) => `${JSON.stringify(field)}:${json}`)}}`;
  return {
    ...found,
    definitionName: instance?.definitionName ?? null,
    initiatorId: instance?.initiatorId ?? submitter?.id ?? null,
    initiatorName: (instance ? instance.initiatorName : submitter?.name) ?? null,
    bizType: instance?.bizType ?? null,
    formData: instance?.formData ? stringifyExact(instance.formData) : (lastForm ?? null),
    fieldLabels: settings.fieldLabels ?? {},
    history: showEntries(history),
    sheets: can(caller, 'workflow:archive:view') ? await listSheets(db, found) : [],
  };
}
