import { hash } from 'node:crypto';
import { z } from 'zod';
import { inTenant } from '../../api/caller.ts';
import { storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { conflict } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { findOne } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { VERIFY_PATH } from './job-type.ts';
import type { Archive } from './verification-page.ts';
import { verificationPage } from './verification-page.ts';

const PRIVATE = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff' };

export function archiveRoutes(db: Queryable, zone: string): Route[] {
  return [
    route({
      method: 'GET',
      path: '/api/workflows/instances/{id}/archive',
      summary: "An instance's approval sheet, after checking its hash",
      access: 'workflow:archive:view',
      params: z.object({ id: hostId }),
      query: tenantQuery,
      reply: z.never(),
      produces: 'application/pdf',
      async handle({ caller, params, query }) {
        const archive = await findOne<Archive & { pdf: Buffer<ArrayBuffer> }>(
          db,
          text('approval sheet', '审批单归档'),
          sql`select * from zenith_bus.archives
              where instance_id = ${params.id} and ${inTenant(caller, query.tenantId)}`,
        );
        if (hash('sha256', archive.pdf) !== archive.sha256) {
          throw conflict(
            'archive_corrupt',
            text(
              'The stored PDF no longer matches its hash. Restore it from a backup.',
              '归档文件与存证哈希不一致，请从备份恢复。',
            ),
          );
        }
        const name = (archive.serialNo ?? archive.instanceId).replace(/[^\w-]+/g, '_').slice(0, 64);
        const disposition = `attachment; filename="approval-${name}.pdf"`;
        return new Response(archive.pdf, {
          headers: { ...PRIVATE, 'Content-Type': 'application/pdf', 'Content-Disposition': disposition },
        });
      },
    }),
    route({
      method: 'GET',
      path: `${VERIFY_PATH}/{token}`,
      summary: "The public page that a sheet's QR code leads to",
      access: 'public',
      params: z.object({ token: storedText(128) }),
      reply: z.never(),
      produces: 'text/html',
      async handle({ params, locale }) {
        const [archive] = await db.query<Archive>(sql`
          select instance_id, title, serial_no, result, decided_at, created_at, sha256
          from zenith_bus.archives where token = ${params.token}`);
        const headers = {
          ...PRIVATE,
          'Content-Type': 'text/html; charset=utf-8',
          'Content-Security-Policy': "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
          'X-Robots-Tag': 'noindex',
        };
        return new Response(await verificationPage(archive, locale, zone), { status: archive ? 200 : 404, headers });
      },
    }),
  ];
}
