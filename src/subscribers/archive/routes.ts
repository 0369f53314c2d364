import { html } from 'hono/html';
import { z } from 'zod';
import { inTenant } from '../../api/caller.ts';
import { hostId, words } from '../../api/fields.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { conflict } from '../../base/errors.ts';
import { type Locale, text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { findOne } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { statusWord } from '../words.ts';
import { sha256Of, VERIFY_PATH } from './archive.ts';
import { formatTime, SHEET_WORDS } from './sheet.ts';

interface Archive {
  instanceId: string;
  title: string;
  serialNo: string | null;
  result: string;
  decidedAt: Date;
  createdAt: Date;
  sha256: string;
}

const PAGE_WORDS = {
  found: text('This approval sheet is on file', '审批单存证记录'),
  missing: text('No approval sheet has this code', '未找到对应的审批单存证'),
  how: text(
    'A PDF is the original if its SHA-256 is the one shown here.',
    '若 PDF 文件的 SHA-256 与此处一致，即为未经修改的原件。',
  ),
};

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
          sql`select * from zenith_bus.archives where instance_id = ${params.id} and ${inTenant(caller, query.tenantId)}`,
        );
        if (sha256Of(archive.pdf) !== archive.sha256) {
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
      params: z.object({ token: words(128) }),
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

async function verificationPage(archive: Archive | undefined, locale: Locale, zone: string): Promise<string> {
  const heading = PAGE_WORDS[archive ? 'found' : 'missing'][locale];
  const facts = archive && [
    [SHEET_WORDS.title[locale], archive.title],
    [SHEET_WORDS.number[locale], archive.serialNo || `#${archive.instanceId}`],
    [SHEET_WORDS.result[locale], statusWord(archive.result, locale)],
    [SHEET_WORDS.decidedAt[locale], formatTime(archive.decidedAt, zone)],
    [SHEET_WORDS.archivedAt[locale], formatTime(archive.createdAt, zone)],
    ['SHA-256', archive.sha256],
  ];
  const page = await html`<!doctype html>
<html lang="${locale}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${heading}</title>
<style>
  body { font: 16px/1.6 system-ui, sans-serif; max-width: 36em; margin: 2em auto; padding: 0 1em; color: #1f2329 }
  h1 { font-size: 1.3em } dt, p { color: #646a73; font-size: .9em } dd { margin: 0 0 1em; overflow-wrap: anywhere }
</style>
<h1>${heading}</h1>
${facts && html`<dl>${facts.map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl><p>${PAGE_WORDS.how[locale]}</p>`}
</html>`;
  return page.toString();
}
