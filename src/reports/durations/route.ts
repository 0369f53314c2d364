// The report on how long approvals take, as a list or a file.
import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { NO_TENANT, resolveLookupTenant, visibleTo } from '../../api/caller.ts';
import { definitionId } from '../../api/host-id.ts';
import { listQuery, pageOf } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { parseRange, timeRange } from '../../api/time.ts';
import { inBatches, indexBy, unique } from '../../base/collections.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { all, equals, sql } from '../../db/sql.ts';
import { type DefinitionKey, definitionKey } from '../../events/definitions.ts';
import { readRecipients } from '../../people/directory/recipients.ts';
import { userKey } from '../../people/directory/user.ts';
import { type Cell, type Column, FILE_TYPES, sendFile } from '../file.ts';
import { fileFormat, findRemovedUntil, removedUntil } from '../period.ts';
import { COUNTS, countDurations, type DurationRow, durationRow, groupBy } from './count.ts';

const COLUMNS: Record<keyof DurationRow, Column> = {
  month: { title: text('Month', '月份'), width: 10 },
  tenantId: { title: text('Tenant', '租户'), width: 10 },
  definitionId: { title: text('Definition id', '流程定义 ID'), width: 18 },
  definitionName: { title: text('Definition', '流程定义'), width: 24 },
  nodeKey: { title: text('Node key', '节点标识'), width: 18 },
  nodeName: { title: text('Node', '节点'), width: 24 },
  holderId: { title: text("Holder's id", '处理人 ID'), width: 22 },
  holderName: { title: text('Holder', '处理人'), width: 18 },
  count: { title: text('Count', '总数'), width: 10 },
  approved: { title: text('Approved', '通过'), width: 10 },
  rejected: { title: text('Rejected', '驳回'), width: 10 },
  returned: { title: text('Returned', '退回'), width: 10 },
  open: { title: text('Open', '进行中'), width: 10 },
  overdue: { title: text('Overdue', '已超期'), width: 10 },
  p50Sec: { title: text('Median, seconds', '耗时中位数（秒）'), width: 18 },
  p90Sec: { title: text('90% within, seconds', '90% 耗时（秒）'), width: 20 },
};
const FIGURES = [...COUNTS, 'p50Sec', 'p90Sec'] as const;
const GROUP_FIELDS = {
  month: ['month'],
  definition: ['definitionId', 'definitionName'],
  node: ['definitionId', 'definitionName', 'nodeKey', 'nodeName'],
  holder: ['holderId', 'holderName'],
} as const;

const durationQuery = listQuery.extend({
  groupBy: groupBy.default('definition'),
  definitionId: definitionId.optional(),
  ...timeRange,
  sortBy: z.enum(FIGURES).optional().describe('The largest first. By default months in order, and others by count'),
  format: fileFormat.optional(),
});

export function durationRoute(db: Queryable, zone: string): Route {
  return route({
    method: 'GET',
    path: '/api/workflows/reports/approvals',
    name: 'getApprovalReport',
    summary: 'How long the approvals of a period took',
    access: 'workflow:report:view',
    query: durationQuery,
    reply: pageOf(durationRow).extend({ removedUntil }),
    mayProduce: Object.values(FILE_TYPES),
    async handle({ caller, locale, query: { page, pageSize, format, ...query } }) {
      const [range, isOwn] = [parseRange(query, zone), visibleTo(caller, 'tenant_id', query.tenantId)];
      const where = all(isOwn, equals('definition_id', query.definitionId));
      const rows = sortRows(await countDurations(db, query.groupBy, where, range, zone), query);
      const removedUntil = await findRemovedUntil(db, isOwn, range);
      if (!format) {
        const list = await withNames(db, rows.slice((page - 1) * pageSize, page * pageSize));
        return { list, total: rows.length, page, pageSize, removedUntil };
      }

      const target = { id: 'approvals', tenantId: resolveLookupTenant(caller, query.tenantId) ?? caller.tenantId };
      await audit(db, caller, 'report.export', target, { ...query, format, removedUntil });
      const tenant = rows.some(({ tenantId }) => tenantId) ? (['tenantId'] as const) : [];
      const fields = [...tenant, ...GROUP_FIELDS[query.groupBy], ...FIGURES];
      async function* listCells(): AsyncGenerator<Cell[][]> {
        for (const batch of inBatches(rows, 500))
          yield (await withNames(db, batch)).map((row) => fields.map((field) => row[field] ?? null));
      }
      const file = {
        name: `approvals-by-${query.groupBy}`,
        title: text('Approval times', '审批时效'),
        columns: fields.map((field) => COLUMNS[field]),
        rows: listCells(),
      };
      return sendFile({ ...file, range, findRemovedUntil: async () => removedUntil }, format, locale, zone);
    },
  });
}

function sortRows(
  rows: DurationRow[],
  query: Pick<z.output<typeof durationQuery>, 'groupBy' | 'sortBy'>,
): DurationRow[] {
  const figure = query.sortBy ?? (query.groupBy === 'month' ? undefined : 'count');
  const keyOf = (row: DurationRow): string =>
    `${row.month} ${row.tenantId} ${row.definitionId} ${row.nodeKey} ${row.holderId}`;
  return rows.sort((a, b) => (figure && (b[figure] ?? -1) - (a[figure] ?? -1)) || (keyOf(a) < keyOf(b) ? -1 : 1));
}

async function withNames(db: Queryable, rows: DurationRow[]): Promise<DurationRow[]> {
  const definitions = await db.query<DefinitionKey & { name: string | null }>(sql`
    select tenant_id, definition_id, name from zenith_bus.definitions
    where tenant_id = any (${unique(rows.map(({ tenantId = NO_TENANT }) => tenantId))})
      and definition_id = any (${unique(rows.flatMap((row) => row.definitionId ?? []))})`);
  const byKey = indexBy(definitions, definitionKey);
  const people = await readRecipients(
    db,
    rows.flatMap(({ tenantId = NO_TENANT, holderId }) => (holderId ? { tenantId, userId: holderId } : [])),
  );
  return rows.map((row) => {
    const { tenantId = NO_TENANT, definitionId, holderId, holderName } = row;
    if (holderId)
      return { ...row, holderName: holderName ?? people.get(userKey({ tenantId, userId: holderId }))?.name ?? null };
    if (!definitionId) return row;
    return { ...row, definitionName: byKey.get(definitionKey({ tenantId, definitionId }))?.name ?? null };
  });
}
