// Parses the host's ids in requests, and formats them for replies.

import { z } from 'zod';
import { IS_REQUIRED } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { cleanText } from '../db/sql.ts';
import { integerDigits, RawJson } from '../json/raw.ts';
import { NO_TENANT } from './caller.ts';
import { nameSchemas } from './components.ts';
import { addIssue } from './validate.ts';

const MAX_HOST_ID_LENGTH = 128;
/** An id of the host's. The bus handles them all as text, which makes `42` and `"42"` one id. */
export type HostId = string | number | bigint;

export const hostId = z
  .custom<HostId>()
  .transform((value: unknown, context) => {
    if (value === undefined) return addIssue(context, IS_REQUIRED);
    const id = hostIdText(value);
    if (id && id.length <= MAX_HOST_ID_LENGTH && cleanText(id) === id) return id;
    return addIssue(
      context,
      text(
        `must be an integer or a string, of 1 to ${MAX_HOST_ID_LENGTH} characters and without NUL`,
        `须为整数或字符串，长度为 1 至 ${MAX_HOST_ID_LENGTH} 个字符，且不含 NUL`,
      ),
    );
  })
  .meta({ type: ['integer', 'string'] });
nameSchemas({ HostId: hostId });

/** People type it into rules and filters, where spaces around it cannot be seen. */
export const definitionId = z.preprocess((value: HostId) => (typeof value === 'string' ? value.trim() : value), hostId);

export function hostIdText(value: unknown): string | undefined {
  if (typeof value === 'string' || typeof value === 'bigint' || Number.isSafeInteger(value)) return String(value);
  if (value instanceof RawJson || typeof value === 'number') return integerDigits(value);
  return undefined;
}

export function formatHostId(id: string): string | number {
  return Number.isSafeInteger(Number(id)) && String(Number(id)) === id ? Number(id) : id;
}

export function formatTenant(id: string): string | number | null {
  return id === NO_TENANT ? null : formatHostId(id);
}
