// The stored sheets. An instance has one for each time that it ended, and a sheet is never changed.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import { shownTime } from '../api/fields.ts';
import { conflict } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { type InstanceKey, isOfInstance } from '../events/opened.ts';

export const sheetView = z.object({
  version: z.int(),
  result: z.string(),
  decidedAt: shownTime,
  createdAt: shownTime,
  sha256: z.string(),
  /** The instance has a later sheet, since it has ended again or this one has been corrected. */
  superseded: z.boolean(),
});
nameSchemas({ Sheet: sheetView });

export interface StoredSheet extends z.input<typeof sheetView>, InstanceKey {
  eventSeq: number | null;
  digest: string | null;
  token: string;
  title: string;
  serialNo: string | null;
}

/** Lists an instance's sheets in the order of their endings, so the current one is last. */
export async function listSheets(db: Queryable, instance: InstanceKey): Promise<StoredSheet[]> {
  const rows = await db.query<StoredSheet>(sql`
    select tenant_id, instance_id, version, event_seq, digest, token, title, serial_no, result, decided_at, created_at, sha256
    from zenith_bus.archives where ${isOfInstance(instance)} 
    order by min(decided_at) over (partition by coalesce(event_seq, -version)), event_seq nulls first, version`);
  return rows.map((row, index) => ({ ...row, superseded: index < rows.length - 1 }));
}

export async function readPdf(db: Queryable, { token, sha256 }: StoredSheet): Promise<Buffer<ArrayBuffer>> {
  const { pdf } = await one<{ pdf: Buffer<ArrayBuffer> }>(
    db,
    sql`select pdf from zenith_bus.archives where token = ${token}`,
  );
  if (hash('sha256', pdf) === sha256) return pdf;
  throw conflict(
    'archive_corrupt',
    text(
      'The stored PDF no longer matches its hash. Restore it from a backup.',
      '归档文件与存证哈希不一致，请从备份恢复。',
    ),
  );
}

export const NO_CACHE_HEADERS = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff' };

const MAX_NAME_LENGTH = 64;

export function downloadHeaders(
  { serialNo, instanceId }: { serialNo: string | null; instanceId: string },
  type: `application/${'pdf' | 'zip'}`,
): Record<string, string> {
  const stem = (serialNo ?? instanceId).replace(/[^\p{L}\p{M}\p{N}_-]+/gu, '_');
  const name = `approval-${[...stem].slice(0, MAX_NAME_LENGTH).join('')}.${type.split('/')[1]}`;
  // RFC 6266: `filename` is ASCII, for clients that do not know `filename*`.
  const ascii = name.replace(/[^ -~]+/g, '_');
  const unicode = ascii === name ? '' : `; filename*=UTF-8''${encodeURIComponent(name)}`;
  return {
    ...NO_CACHE_HEADERS,
    'Content-Type': type,
    'Content-Disposition': `attachment; filename="${ascii}"${unicode}`,
  };
}
