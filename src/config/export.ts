// Exports the configuration as a file, with masks for its secrets. Equal configurations give equal files.
import { type Caller, mayAccess, visibleTo } from '../api/caller.ts';
import { groupBy, unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { isRecord } from '../json/raw.ts';
import { ConnectorCodes } from './connector-codes.ts';
import { type Entry, getResource, KINDS, type Kind, type Resources, type Row, readRows } from './kinds.ts';
import { exportWithMasks } from './masks.ts';

/** Exports the kinds that the caller may view. The platform's file has each tenant's entries under `tenants`. */
export async function exportConfig(
  db: Queryable,
  resources: Resources,
  caller: Caller,
  tenantId?: string,
): Promise<Entry> {
  const rowsByKind = new Map<Kind, Map<string, Row[]>>();
  for (const kind of KINDS.filter(({ access }) => mayAccess(caller, access.view))) {
    const rows = await readRows(
      db,
      kind,
      getResource(kind, resources),
      kind.where,
      visibleTo(caller, 'tenant_id', tenantId),
    );
    rowsByKind.set(
      kind,
      groupBy(rows, (row) => row.tenantId),
    );
  }
  const tenantIds = unique([...rowsByKind.values()].flatMap((byTenant) => [...byTenant.keys()])).sort();
  const connectors = await ConnectorCodes.read(db, tenantIds);

  function buildEntry(kind: Kind, row: Row): Entry {
    const fields = connectors.toFile(row.tenantId, exportWithMasks(kind, getResource(kind, resources), row));
    const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined && value !== '');
    const sorted = given.map(([field, value]) => [field, field === 'actions' ? value : sortKeys(value)]);
    return { code: kind.isSingle ? undefined : row.code, ...Object.fromEntries(sorted) };
  }
  function buildSection(owner: string): Entry {
    const lists = [...rowsByKind].map(([kind, byTenant]) => {
      const entries = (byTenant.get(owner) ?? []).map((row) => buildEntry(kind, row));
      return [kind.key, kind.isSingle ? entries[0] : entries];
    });
    return Object.fromEntries(lists);
  }

  const others = tenantIds.filter((id) => id !== caller.tenantId);
  return {
    ...((tenantId ?? caller.tenantId) === caller.tenantId && buildSection(caller.tenantId)),
    ...(others.length > 0 && { tenants: Object.fromEntries(others.map((id) => [id, buildSection(id)])) }),
  };
}

/** Stored keys are in the order in which edits added them. Only the order of `fieldLabels` matters, so it is kept. */
function sortKeys(value: unknown): unknown {
  if (!isRecord(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, key === 'fieldLabels' ? value[key] : sortKeys(value[key])]));
}
