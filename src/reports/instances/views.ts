// Lists, finds and describes instances for the API.

import { z } from 'zod';
import { type Caller, can, resolveLookupTenant, visibleTo } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { shownHostId, shownJson, shownTenant, shownTime, storedText } from '../../api/fields.ts';
import { definitionId, hostId } from '../../api/host-id.ts';
import { listQuery, type Page, readPage } from '../../api/paging.ts';
import { parseRange, timeRange } from '../../api/time.ts';
import { hasEnded } from '../../approvals/approval.ts';
import { entryView, showEntries } from '../../approvals/entry-view.ts';
import type { History } from '../../approvals/read-history.ts';
import { IS_OPEN_TASK } from '../../approvals/rows.ts';
import { readLabels } from '../../approvals/wording/form-labels.ts';
import { notFound } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { all, between, contains, equals, type Sql, sql } from '../../db/sql.ts';
import { type InstanceKey, isOfInstance } from '../../events/opened.ts';
import { listSheets, sheetView } from '../../sheets/store.ts';
import { openTaskView, readOpenTasks, showOpenTasks } from './open-tasks.ts';
import { hasOutcome, outcomeFilters } from './outcomes.ts';

const TEN_YEARS_SEC = 10 * 366 * 24 * 60 * 60;

/** Fields are null for an instance that no event has described. */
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
  /** The tasks that wait for a decision, the longest waiting first. */
  openTasks: z.array(openTaskView),
});
type InstanceRow = z.input<typeof instanceView>;

export const instanceDetail = instanceView.extend({
  definitionName: z.string().nullable(),
  initiatorId: shownHostId.nullable(),
  initiatorName: z.string().nullable(),
  bizType: z.string().nullable(),
  formData: shownJson.nullable(),
  fieldLabels: z.record(z.string(), z.string()),
  fieldFormats: z.record(
    z.string(),
    z.object({ unit: z.string().optional(), options: z.record(z.string(), z.string()).optional() }),
  ),
  history: z.array(entryView),
  /** Empty without the permission to see sheets. */
  sheets: z.array(sheetView),
});
nameSchemas({ Instance: instanceView, InstanceDetail: instanceDetail });
export type InstanceDetail = z.input<typeof instanceDetail>;

const seconds = z.coerce.number().int().min(0).max(TEN_YEARS_SEC);

export const instanceQuery = listQuery.extend({
  status: storedText(256).optional(),
  definitionId: definitionId.optional(),
  keyword: storedText(256).optional(),
  idleForSec: seconds.optional(),
  holderId: hostId.optional(),
  waitingForSec: seconds.optional(),
  overdue: z.stringbool().optional(),
  ...outcomeFilters.shape,
  ...timeRange,
});

const COLUMNS = sql`
  instance_id as id, instance_id, tenant_id, definition_id, title, serial_no, biz_id, left(status, 256) as status, ended, last_event_at`;

export async function listInstances(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof instanceQuery>,
  zone: string,
): Promise<Page<InstanceRow>> {
  const { idleForSec, holderId, waitingForSec, overdue } = query;
  const ago = (count: number | undefined): Sql => sql`now() - ${count}::integer * interval '1 second'`;
  const hasTask = (condition: Sql): Sql => sql`(instance_id, tenant_id) in (
    select instance_id, tenant_id from zenith_bus.tasks where ${IS_OPEN_TASK} and since is not null and ${condition})`;
  const ofOneTask = [
    holderId !== undefined && sql`${holderId} = any (holder_ids)`,
    waitingForSec !== undefined && sql`since <= ${ago(waitingForSec)}`,
    overdue && sql`due_at < now()`,
  ];
  const where = [
    sql`title is not null`,
    visibleTo(caller, 'tenant_id', query.tenantId),
    equals('status', query.status),
    equals('definition_id', query.definitionId),
    contains(['title', 'serial_no'], query.keyword),
    between('started_at', parseRange(query, zone)),
    idleForSec !== undefined && sql`not ended and last_event_at <= ${ago(idleForSec)}`,
    ofOneTask.some(Boolean) && hasTask(all(...ofOneTask)),
    hasOutcome(query),
    overdue === false && sql`not ${hasTask(sql`due_at < now()`)}`,
  ];
  const listing = { select: COLUMNS, from: sql`zenith_bus.instances instance`, where, orderBy: sql`first_seq desc` };
  const page = await readPage<InstanceRow & InstanceKey>(db, listing, query);
  const openTasks = await readOpenTasks(db, page.list);
  return { ...page, list: page.list.map((row, n) => ({ ...row, openTasks: openTasks[n] ?? [] })) };
}

export interface FoundInstance
  extends InstanceKey,
    Pick<InstanceRow, 'definitionId' | 'title' | 'serialNo' | 'status' | 'lastEventAt'> {
  ended: boolean;
}

/** Looks in the instance's row, then its sheets and its events. Retention may have deleted the row, or dispatch not made it yet. */
export async function findInstance(
  db: Queryable,
  caller: Caller,
  instanceId: string,
  givenTenantId: string | undefined,
): Promise<FoundInstance> {
  const tenantId = resolveLookupTenant(caller, givenTenantId);
  const isInstance = tenantId === undefined ? sql`false` : isOfInstance({ tenantId, instanceId });
  for (const source of [
    sql`select ${COLUMNS} from zenith_bus.instances where ${isInstance}`,
    sql`select title, serial_no, result as status, true as ended, decided_at as last_event_at
        from zenith_bus.archives where ${isInstance} order by decided_at desc, version desc limit 1`,
    // `+ 0` stops the planner from walking the primary key of all events, so that it uses the index on the instance.
    sql`select definition_id, occurred_at as last_event_at from zenith_bus.events where ${isInstance} order by seq + 0 desc limit 1`,
  ]) {
    const [row] = await db.query<Pick<FoundInstance, 'lastEventAt'>>(source);
    const unknown = { definitionId: null, title: null, serialNo: null, status: null, ended: false };
    if (row) return { ...unknown, instanceId, tenantId: tenantId as string, ...row };
  }
  throw notFound(text('instance', '流程实例'));
}

export async function describeInstance(
  db: Queryable,
  caller: Caller,
  found: FoundInstance,
  history: History,
): Promise<InstanceDetail> {
  const { state, openTasks } = history.approval;
  const fields = history.getForm(state.formHash).map(([field, json]) => `${JSON.stringify(field)}:${json}`);
  return {
    ...found,
    ...(await readLabels(db, found, state)),
    id: found.instanceId,
    title: state.title ?? found.title,
    serialNo: state.serialNo ?? found.serialNo,
    status: state.status?.slice(0, 256) ?? found.status,
    ended: history.facts.length > 0 ? hasEnded(state) : found.ended,
    definitionName: state.definitionName ?? null,
    initiatorId: state.initiatorId ?? null,
    initiatorName: history.nameOf(state.initiatorId) ?? null,
    bizType: state.bizType ?? null,
    bizId: state.bizId ?? null,
    formData: state.formHash ? `{${fields}}` : null,
    openTasks: showOpenTasks(openTasks, history.nameOf),
    history: showEntries(history),
    sheets: can(caller, 'workflow:archive:view') ? await listSheets(db, found) : [],
  };
}
