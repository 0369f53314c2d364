// Each row of configuration has a version, which is its ETag. A change with `If-Match` is refused once that is stale.
import { z } from 'zod';
import { BusError } from '../base/errors.ts';
import { text } from '../base/text.ts';

/** The version of a row that has never been saved, such as a default policy. */
export const UNSAVED = 'unsaved';

export const versionHeaders = z.object({
  'If-Match': z.string().optional().describe('The ETag that was read. A row that has changed since gets a 412'),
});

export function readIfMatch(request: Request): string | undefined {
  return request.headers.get('if-match') ?? undefined;
}

export function checkVersion(row: { version?: string } | undefined, ifMatch: string | undefined): void {
  if (ifMatch === undefined || (row && ifMatch === '*')) return;
  // A proxy that compresses a reply marks its ETag as weak, or adds the encoding to it.
  if (ifMatch.includes(row?.version ?? UNSAVED)) return;
  throw new BusError(
    412,
    'changed_meanwhile',
    text(
      'Somebody else has changed this since you opened it, so nothing was saved. Open it again to see their change.',
      '打开之后，其他人修改过此项，因此未保存。请重新打开查看对方的修改。',
    ),
  );
}
