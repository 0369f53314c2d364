// The shape of a file: for each tenant, a list of entries of each kind. Each kind's schema checks its entries later.
import { z } from 'zod';
import { type Caller, checkAccess, resolveTenant } from '../api/caller.ts';
import { name } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { validate } from '../api/validate.ts';
import { BusError, invalidField, invalidInput, tooLarge } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { formatPath } from '../json/parse.ts';
import { toFilePath } from './connector-codes.ts';
import { type Entry, KINDS, type Kind, type Path } from './kinds.ts';

/** One transaction applies all entries, and the embedded store can do nothing else meanwhile. */
export const MAX_ENTRIES = 1_000;

/** A file's entries of one kind and tenant, by their codes. */
export interface EntryList {
  kind: Kind;
  tenantId: string;
  path: Path;
  entries: Map<string, { fields: Entry; path: Path }>;
}

const entry = z.record(z.string(), z.unknown());
const section = z.strictObject(
  Object.fromEntries(KINDS.map(({ key, isSingle }) => [key, (isSingle ? entry : z.array(entry)).optional()])),
);
const document = section.extend({ tenants: z.record(z.string(), section).optional() });

/** Returns the lists in the order in which they are applied: by kind, and within a kind the caller's own first. */
export function parseEntryLists(caller: Caller, given: unknown): EntryList[] {
  const { tenants = {}, ...own } = validate(document, given);
  const sections = [
    { tenantId: caller.tenantId, lists: own as Entry, path: [] as Path },
    ...Object.entries(tenants as Record<string, Entry>).map(([id, lists]) => {
      const path = ['tenants', id];
      return { tenantId: withErrorPath(path, () => resolveTenant(caller, validate(hostId, id))), lists, path };
    }),
  ];
  const entryLists = KINDS.flatMap((kind) => {
    const named = sections.filter(({ lists }) => lists[kind.key] !== undefined);
    const duplicate = named.find((each, index) => index > 0 && each.tenantId === named[0]?.tenantId);
    if (duplicate)
      throw invalidField(formatPath([...duplicate.path, kind.key]), text('is also at the top', '与顶层的配置重复'));
    return named.map(({ tenantId, lists, path }) =>
      parseEntryList(caller, kind, tenantId, lists[kind.key], [...path, kind.key]),
    );
  });
  if (entryLists.reduce((count, { entries }) => count + entries.size, 0) <= MAX_ENTRIES) return entryLists;
  throw tooLarge(
    text(
      'A file may have at most 1,000 entries. Split it by tenant or by kind.',
      '一个文件最多 1,000 项，请按租户或类型拆分。',
    ),
  );
}

function parseEntryList(caller: Caller, kind: Kind, tenantId: string, given: unknown, path: Path): EntryList {
  // A plan needs the edit permission too. Otherwise it would tell a viewer whether they had guessed a secret.
  withErrorPath(path, () => checkAccess(caller, kind.access.edit));
  const entries: EntryList['entries'] = new Map();
  if (kind.isSingle) return { kind, tenantId, path, entries: entries.set(tenantId, { fields: given as Entry, path }) };
  for (const [index, { code: written, ...fields }] of (given as Entry[]).entries()) {
    const [at, codeAt] = [
      [...path, index],
      [...path, index, 'code'],
    ];
    const asText = validate(hostId, written, codeAt);
    const code = kind.codeColumn ? asText : validate(name, asText, codeAt);
    if (entries.has(code)) throw invalidField(formatPath(codeAt), text('is in this list twice', '在此列表中重复'));
    entries.set(code, { fields: kind.codeColumn ? fields : { ...fields, code }, path: at });
  }
  return { kind, tenantId, path, entries };
}

/** Prefixes a refusal's issues with their `path` in the file. Any other error is returned as it is. */
function locateError(path: Path, error: unknown, toFileField = (field: string) => field): unknown {
  if (!(error instanceof BusError) || error.status >= 500) return error;
  const own = error.issues.length > 0 ? error.issues : [{ path: '', text: error.text }];
  const issues = own.map((issue) => ({
    path: [formatPath(path), toFileField(issue.path)].filter(Boolean).join('.'),
    text: issue.text,
  }));
  return new BusError(error.status, error.code, invalidInput(issues).text, issues);
}

/** Like `locateError`, for an error from the API's schemas and resources, which use the API's field names. */
export function locateApiError(path: Path, error: unknown): unknown {
  return locateError(path, error, toFilePath);
}

export function withErrorPath<Result>(path: Path, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw locateError(path, error);
  }
}
