// The report on whether a subscription's receiver got every event, as a list or a file.
import { setImmediate as nextLoopPass } from 'node:timers/promises';
import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { checkAccess, NO_TENANT } from '../../api/caller.ts';
import { intParam, storedText } from '../../api/fields.ts';
import { pageOf, paging } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { parseRange, timeRange } from '../../api/time.ts';
import { issueMessage } from '../../api/validate.ts';
import type { Budget } from '../../base/budget.ts';
import { inBatches, unique } from '../../base/collections.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { EVENT_TYPES } from '../../events/types.ts';
import { findSubscription } from '../../subscriptions/views.ts';
import { type Cell, FILE_TYPES, sendFile } from '../file.ts';
import { fileFormat, findRemovedUntil, removedUntil } from '../period.ts';
import { describeTotals, listCells, listColumns } from './cells.ts';
import { type Row, readRows, reconciliationRow, withTitles } from './rows.ts';
import { arrivalState } from './states.ts';
import { Totals, totalsView } from './totals.ts';

const MAX_FIELDS = 20;

const fieldList = storedText(2_000)
  .transform((written) => unique(written.split(/[,，、]/).flatMap((field) => field.trim() || [])))
  .refine(
    (fields) => fields.length <= MAX_FIELDS,
    issueMessage(`may name at most ${MAX_FIELDS} fields`, `最多 ${MAX_FIELDS} 个字段`),
  )
  .describe('Keys of the form, with commas between');

export const reconciliationView = pageOf(reconciliationRow).extend({ totals: totalsView, removedUntil });

export function reconciliationRoute(db: Queryable, budget: Budget, zone: string): Route {
  return route({
    method: 'GET',
    path: '/api/workflows/reports/reconciliation',
    name: 'getReconciliation',
    summary: 'What became of each event that a subscription matches. It also needs workflow:event:view',
    access: 'workflow:report:view',
    query: paging.extend({
      subscriptionId: intParam,
      fields: fieldList.optional(),
      ...timeRange,
      eventType: z.enum(EVENT_TYPES).optional(),
      state: arrivalState.optional().describe('Lists only such rows. The totals are still those of every state'),
      format: fileFormat.optional(),
    }),
    reply: reconciliationView,
    mayProduce: Object.values(FILE_TYPES),
    async handle({ caller, locale, request, query: { page, pageSize, format, ...query } }) {
      checkAccess(caller, 'workflow:event:view');
      const { fields = [], eventType, state } = query;
      const [subscription, range] = [await findSubscription(db, caller, query.subscriptionId), parseRange(query, zone)];
      const { tenantId } = subscription;
      const coversAll = tenantId === NO_TENANT;
      const findRemoved = (): Promise<Date | null> =>
        findRemovedUntil(db, sql`(${coversAll} or tenant_id = ${tenantId})`, range);

      const totals = new Totals();
      async function* readListed(): AsyncGenerator<Row[]> {
        const scope = { subscription, eventType, fields, range, holder: caller.tenantId };
        for await (const rows of readRows(db, budget, scope)) {
          for (const row of rows) totals.add(row);
          yield state ? rows.filter((row) => row.state === state) : rows;
        }
      }

      if (!format) {
        const [list, skip]: [Row[], number] = [[], (page - 1) * pageSize];
        let total = 0;
        for await (const rows of readListed()) {
          if (request.signal.aborted) return new Response(null, { status: 499 });
          list.push(...rows.slice(Math.max(0, skip - total), Math.max(0, skip + pageSize - total)));
          total += rows.length;
        }
        const removedUntil = await findRemoved();
        return { list: await withTitles(db, list), total, page, pageSize, totals: totals.show(), removedUntil };
      }

      const removedUntil = await findRemoved();
      await audit(db, caller, 'report.export', { id: 'reconciliation', tenantId }, { ...query, format, removedUntil });
      async function* readCells(): AsyncGenerator<Cell[][]> {
        for await (const rows of readListed()) {
          for (const batch of inBatches(await withTitles(db, rows), 250)) {
            await nextLoopPass();
            yield batch.map((row) => listCells(row, fields, coversAll, locale));
          }
        }
      }
      const file = {
        name: `reconciliation-${subscription.id}`,
        title: text('Reconciliation', '对账'),
        columns: listColumns(fields, coversAll),
        rows: readCells(),
        listTotals: () => [
          text(`Subscription: ${subscription.name}`, `订阅：${subscription.name}`),
          ...describeTotals(totals.show()),
        ],
      };
      return sendFile({ ...file, range, findRemovedUntil: findRemoved }, format, locale, zone);
    },
  });
}
