import { z } from 'zod';
import { resolveLookupTenant } from '../../api/caller.ts';
import { intParam, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { notFound } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { InstanceKey } from '../../events/dispatched.ts';
import { VERIFY_PATH } from './job-type.ts';
import { downloadHeaders, listSheets, NO_CACHE_HEADERS, readPdf } from './store.ts';
import { renderVerificationPage } from './verification-page.ts';

export function archiveRoutes(db: Queryable, zone: string): Route[] {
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
        const sheets = tenantId === undefined ? [] : await listSheets(db, { tenantId, instanceId: params.id });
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
        const headers = {
          ...NO_CACHE_HEADERS,
          'Content-Type': 'text/html; charset=utf-8',
          'Content-Security-Policy': "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
          'X-Robots-Tag': 'noindex',
        };
        return new Response(await renderVerificationPage(sheet, sheets.at(-1), locale, zone), {
          status: sheet ? 200 : 404,
          headers,
        });
      },
    }),
  ];
}
