import { readFile } from 'node:fs/promises';
import type { z } from 'zod';
import { messageOf } from '../base/errors.ts';
import type { erasureResult } from '../people/admin/erase.ts';
import type { importResult } from '../people/admin/import.ts';
import { ApiError, apiClient, type ClientFlags } from './client.ts';
import { printable } from './output.ts';

type Result = z.output<typeof importResult>;

interface ImportFlags extends ClientFlags {
  dryRun?: boolean;
  tenant?: string;
  encoding?: string;
}

function isRefusal(error: unknown, code: string): boolean {
  return error instanceof ApiError && error.failure.error === code;
}

export async function importRecipientsCommand(file: string, flags: ImportFlags): Promise<void> {
  const [call, bytes] = [apiClient(flags), await readFile(file)];
  function send(dryRun: boolean): Promise<Result> {
    const query = new URLSearchParams({
      dryRun: String(dryRun),
      tenantId: flags.tenant ?? '',
      encoding: flags.encoding ?? '',
    });
    return call('POST', `/api/workflows/recipients/import?${query}`, bytes);
  }
  // A refusal names only the first rows, and a dry run names them all.
  const result = await send(flags.dryRun === true)
    .catch((error) => (isRefusal(error, 'rows_refused') ? send(true) : Promise.reject(error)))
    .catch((error) => {
      const hint = isRefusal(error, 'encoding_needed') ? ' --encoding names it.' : '';
      throw new Error(`${file}: ${printable(messageOf(error))}${hint}`, { cause: error });
    });

  const { applied, added, changed, unchanged, refused, unusedColumns } = result;
  for (const { sheet, row, userId, action, fields, problem } of result.rows) {
    if (!flags.dryRun && action !== 'refuse') continue;
    const detail =
      problem ??
      Object.entries(fields)
        .map(([field, value]) => `${field}=${value}`)
        .join(' ');
    console.log(printable(`${sheet === null ? '' : `${sheet}, `}row ${row}: ${action} ${userId ?? ''}  ${detail}`));
  }
  if (unusedColumns.length > 0) console.error(printable(`Columns not used: ${unusedColumns.join(', ')}`));
  console.log(
    applied
      ? `Added ${added}, changed ${changed}, unchanged ${unchanged}.`
      : `Nothing was changed. To add ${added}, to change ${changed}, unchanged ${unchanged}, refused ${refused}.`,
  );
  if (refused > 0) process.exitCode = 1;
}

export async function eraseRecipientCommand(userId: string, flags: Omit<ImportFlags, 'encoding'>): Promise<void> {
  const { dryRun, found, erased, kept } = await apiClient(flags)<z.output<typeof erasureResult>>(
    'POST',
    `/api/workflows/recipients/${encodeURIComponent(userId)}/erase`,
    { dryRun: flags.dryRun, tenantId: flags.tenant },
  );
  if (!found) throw new Error('Nothing was found for this user id in this tenant. An address is not a user id.');
  const list = (counts: object): string =>
    Object.entries(counts)
      .map(([name, count]) => `${name} ${count}`)
      .join(', ');
  console.log(`${dryRun ? 'Nothing was changed. To erase' : 'Erased'}: ${list(erased)}. Kept: ${list(kept)}.`);
}
