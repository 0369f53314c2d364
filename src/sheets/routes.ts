import { z } from 'zod';
import { resolveLookupTenant } from '../api/caller.ts';
import { intParam, storedText } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { tenantQuery } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import { type Entry, historyOf } from '../approvals/history.ts';
import { readAllFacts } from '../approvals/read-history.ts';
import { withRoomForHistory } from '../approvals/store.ts';
import type { Budget } from '../base/budget.ts';
import { codeOf, notFound } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { InstanceKey } from '../events/opened.ts';
import { type ArchiveOptions, makeSheet, VERIFY_PATH } from './make-sheet.ts';
import { downloadHeaders, listSheets, NO_CACHE_HEADERS, readPdf, type StoredSheet } from './store.ts';
import { renderVerificationPage } from './verification-page.ts';

export function archiveRoutes(db: Queryable, budget: Budget, options: ArchiveOptions): Route[] {
  /** First corrects the current sheet, if what is known now shows that it names the wrong person or form. */
  async function listCorrected(key: InstanceKey): Promise<StoredSheet[]> {
    const { eventSeq } = (await listSheets(db, key)).at(-1) ?? {};
    if (eventSeq)
      await withRoomForHistory(db, budget, key, () => makeSheet(db, options, key, eventSeq)).catch(ignoreIfTooLarge);
    return listSheets(db, key);
  }

  return [
    route({
      method: 'GET',
      path: '/api/workflows/instances/{id}/archive',
      name: 'downloadSheet',
      summary: "An instance's current approval sheet, or an earlier version, after checking its hash",
      access: 'workflow:archive:view',
      params: z.object({ id: hostId }),
      query: tenantQuery.extend({ version: intParam.optional() }),
      reply: z.never(),
      produces: 'application/pdf',
      async handle({ caller, params, query }) {
        const tenantId = resolveLookupTenant(caller, query.tenantId);
        const key = tenantId === undefined ? undefined : { tenantId, instanceId: params.id };
        const sheets = key ? await (query.version ? listSheets(db, key) : listCorrected(key)) : [];
        const sheet = query.version ? sheets.find(({ version }) => version === query.version) : sheets.at(-1);
        if (!sheet) throw notFound(text('approval sheet', '审批单归档'));
        return new Response(await readPdf(db, sheet), { headers: downloadHeaders(sheet, 'application/pdf') });
      },
    }),
    route({
      method: 'GET',
      path: `${VERIFY_PATH}/{token}`,
      name: 'verifySheet',
      summary: "The public page that a sheet's QR code leads to",
      access: 'public',
      params: z.object({ token: storedText(128) }),
      reply: z.never(),
      produces: 'text/html',
      async handle({ params, locale }) {
        const [instance] = await db.query<InstanceKey>(
          sql`select tenant_id, instance_id from zenith_bus.archives where token = ${params.token}`,
        );
        const sheets = instance ? await listSheets(db, instance) : [];
        const sheet = sheets.find(({ token }) => token === params.token);
        const facts =
          instance &&
          (await withRoomForHistory(db, budget, instance, () => readAllFacts(db, instance)).catch(ignoreIfTooLarge));
        const reversal = sheet?.eventSeq && facts ? findReversal(historyOf(facts).entries, sheet.eventSeq) : undefined;
        const headers = {
          ...NO_CACHE_HEADERS,
          'Content-Type': 'text/html; charset=utf-8',
          'Content-Security-Policy': "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
          'X-Robots-Tag': 'noindex',
        };
        return new Response(await renderVerificationPage(sheet, sheets.at(-1), reversal, locale, options.timeZone), {
          status: sheet ? 200 : 404,
          headers,
        });
      },
    }),
  ];
}

/** A sheet stays readable when its history has grown past the limit. */
function ignoreIfTooLarge(error: unknown): undefined {
  if (codeOf(error) !== 'too_large') throw error;
}

function findReversal(entries: Entry[], eventSeq: number): Entry | undefined {
  const at = entries.findIndex(({ action, id }) => action === 'finished' && id === eventSeq);
  return entries.findLast(
    ({ action }, index) => at >= 0 && index > at && ['withdrawn', 'returned', 'cancelled'].includes(action),
  );
}
