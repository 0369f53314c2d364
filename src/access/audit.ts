// The audit log, and the field-by-field changes that its entries record.

import { z } from 'zod';
import { type Caller, NO_TENANT, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { shownTenant, shownTime, storedText } from '../api/fields.ts';
import { listQuery, type Page, readPage } from '../api/paging.ts';
import { parseRange, timeRange } from '../api/time.ts';
import { unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { between, equals, sql, toJson } from '../db/sql.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';

export const auditEntry = z.object({
  id: z.int(),
  tenantId: shownTenant,
  actor: z.string(),
  action: z.string(),
  targetType: z.string(),
  targetId: z.string(),
  details: z.record(z.string(), z.unknown()),
  createdAt: shownTime,
});
nameSchemas({ AuditEntry: auditEntry });
type AuditRow = z.input<typeof auditEntry>;

export const auditQuery = listQuery.extend({
  action: storedText(64).optional(),
  targetType: storedText(64).optional(),
  targetId: storedText(128).optional(),
  ...timeRange,
});

export interface AuditTarget {
  id: number | string;
  /** The entry belongs to the target's tenant, so a tenant also sees what the platform did to its rows. */
  tenantId: string;
}

/** The target of an action that concerns no single row, such as a backup. */
export const INSTALLATION_TARGET: AuditTarget = { id: '', tenantId: NO_TENANT };

/** Records an action, named `<target type>.<verb>`, in the transaction that did it. `details` must hold no secret. */
export async function audit(
  tx: Queryable,
  caller: Caller,
  action: `${string}.${string}`,
  targets: AuditTarget | AuditTarget[],
  details: object = {},
): Promise<void> {
  const rows = [targets].flat().map(({ id, tenantId }) => ({ id, tenant: tenantId, actor: caller.name }));
  if (rows.length === 0) return;
  await tx.query(sql`
    insert into zenith_bus.audit_log (tenant_id, actor, action, target_type, target_id, details)
    select tenant, actor, ${action}, ${action.split('.')[0]}, id, ${toJson(details)}
    from json_to_recordset(${toJson(rows)}) as target (id text, tenant text, actor text)`);
}

/** The names of the fields that a request set. Their values may be secret, so they are left out. */
export function listSetFields(change: object): string[] {
  return Object.entries(change).flatMap(([field, value]) => (value === undefined ? [] : [field]));
}

export function listAudit(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof auditQuery>,
  zone: string,
): Promise<Page<AuditRow>> {
  const where = [
    visibleTo(caller, 'tenant_id', query.tenantId),
    equals('action', query.action),
    equals('target_type', query.targetType),
    equals('target_id', query.targetId),
    between('created_at', parseRange(query, zone)),
  ];
  return readPage(db, { from: sql`zenith_bus.audit_log`, where }, query);
}

const MAX_CHANGES = 200;
const MAX_VALUE_LENGTH = 2_000;

export interface FieldChange {
  field: string;
  /** Absent for a secret, and for a person's contact details. */
  from?: unknown;
  to?: unknown;
}

/**
 * Compares objects and lists of objects member by member, so a change names `config.baseUrl` or `actions.0.url`. A null
 * counts as a missing value. The fields in `ordered` are compared whole, because the order of their keys matters.
 */
export function diffValues(before: unknown, after: unknown, ordered: string[] = [], field = ''): FieldChange[] {
  const [from, to] = [before ?? null, after ?? null];
  if (stringifyExact(from) === stringifyExact(to)) return [];
  const isNested = (value: unknown): boolean => isRecord(value) || (Array.isArray(value) && value.some(isRecord));
  if (ordered.includes(field) || (!isNested(from) && !isNested(to)))
    return [{ field, from: toAuditValue(from), to: toAuditValue(to) }];
  const [old, now] = [from, to].map((value) => new Map(isNested(value) ? Object.entries(value as object) : []));
  return unique([...(old?.keys() ?? []), ...(now?.keys() ?? [])])
    .flatMap((key) => diffValues(old?.get(key), now?.get(key), ordered, field ? `${field}.${key}` : key))
    .slice(0, MAX_CHANGES);
}

export function fitsAuditLog(value: unknown): boolean {
  return stringifyExact(value ?? null).length <= MAX_VALUE_LENGTH;
}

/** Cuts a long value short. A value with a number that a double would change is recorded as its JSON text. */
function toAuditValue(value: unknown): unknown {
  const json = stringifyExact(value);
  if (!fitsAuditLog(value)) return `${(typeof value === 'string' ? value : json).slice(0, MAX_VALUE_LENGTH)}…`;
  return json === JSON.stringify(value) ? value : json;
}
