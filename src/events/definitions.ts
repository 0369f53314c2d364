import { z } from 'zod';
import type { Resource } from '../access/resource.ts';
import { type Caller, visibleTo } from '../api/caller.ts';
import { editable, shownHostId, shownTenant, shownTime, storedText } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { listQuery, type Page, readPage } from '../api/paging.ts';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { one, type Queryable } from '../db/database.ts';
import { contains, sql, toJson } from '../db/sql.ts';
import { type DefinitionSettings, storedSettings } from './schema.ts';

export const definitionView = z.object({
  id: shownHostId,
  tenantId: shownTenant,
  name: z.string().nullable(),
  /** Null for a definition that has only been seen in events. */
  settings: z.record(z.string(), z.unknown()).nullable(),
  version: z.string(),
  createdAt: shownTime,
});
type DefinitionRow = z.input<typeof definitionView>;

export const definitionQuery = listQuery.extend({ keyword: storedText(256).optional() });

export const definitionChange = editable(
  z
    .object({ name: storedText(256).nullable(), settings: storedSettings.nullable(), tenantId: hostId.nullable() })
    .partial(),
  definitionView,
);

export function listDefinitions(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof definitionQuery>,
): Promise<Page<DefinitionRow>> {
  const listing = {
    select: sql`*, definition_id as id`,
    from: sql`zenith_bus.definitions`,
    where: [visibleTo(caller, 'tenant_id', query.tenantId), contains(['name', 'definition_id'], query.keyword)],
    orderBy: sql`created_at desc, tenant_id, definition_id`,
  };
  return readPage(db, listing, query);
}

/** Each instance that brings no snapshot gets a copy. */
const MAX_SETTINGS_BYTES = 16 * 1024;

export const definitionResource: Resource<DefinitionRow, z.output<typeof definitionChange>> = {
  name: 'definition',
  noun: text('definition', '流程设置'),
  table: 'definitions',
  nameColumn: 'definition_id',
  export: ({ name, settings }) => ({ name, settings }),
  ordered: ['settings.fieldLabels'],
  apply(tx, { tenantId, name: id, kept, change: { name, settings: sent } }) {
    const settings = sent ? withChanges(kept?.settings ?? {}, sent) : kept ? sent : null;
    if (settings && Buffer.byteLength(toJson(settings)) > MAX_SETTINGS_BYTES) {
      throw invalidField('settings', text('may be at most 16 KiB', '不能超过 16 KiB'));
    }
    const { everySec, maxTimes, escalateTo } = settings?.remind ?? {};
    if (everySec && escalateTo?.length && !maxTimes) {
      throw invalidField(
        'settings.remind.maxTimes',
        text('is required, to say when to escalate', '设置了升级通知时必填'),
      );
    }
    // Merged in the statement, since dispatch also records definitions, and takes no lock for that.
    return one(
      tx,
      sql`
        insert into zenith_bus.definitions as stored (tenant_id, definition_id, name, settings)
        values (${tenantId}, ${id}, ${name}, ${settings && toJson(settings)})
        on conflict (tenant_id, definition_id) do update
        set name = case when ${name === undefined} then stored.name else excluded.name end,
          settings = case when ${settings === undefined} then stored.settings else excluded.settings end
        returning *, definition_id as id`,
    );
  },
};

/** A list, `remind`, and `fieldLabels` with its order, are each one value. */
function withChanges(stored: DefinitionSettings, sent: DefinitionSettings): DefinitionSettings {
  const within = (key: 'notifyChannels' | 'print'): object =>
    sent[key] ? { [key]: { ...stored[key], ...sent[key] } } : {};
  return { ...stored, ...sent, ...within('notifyChannels'), ...within('print') };
}

export interface DefinitionKey {
  tenantId: string;
  definitionId: string;
}

export function definitionKey({ tenantId, definitionId }: DefinitionKey): string {
  return `${tenantId}\0${definitionId}`;
}

export interface SeenDefinition extends DefinitionKey {
  name: string | null;
}

/** Records the definitions that events have named, and gives their stored settings. `seen` has no duplicates. */
export function recordDefinitions(
  tx: Queryable,
  seen: SeenDefinition[],
): Promise<(SeenDefinition & { settings: DefinitionSettings })[]> {
  return tx.query(sql`
    with seen as (
      select "tenantId" as tenant_id, "definitionId" as definition_id, left(name, 256) as name
      from json_to_recordset(${toJson(seen)}) as seen ("tenantId" text, "definitionId" text, name text)
    ), known as (
      select * from zenith_bus.definitions
      where (tenant_id, definition_id) in (select tenant_id, definition_id from seen)
    ), noted as (
      insert into zenith_bus.definitions as stored (tenant_id, definition_id, name)
      select tenant_id, definition_id, seen.name from seen left join known using (tenant_id, definition_id)
      where known.created_at is null or (known.name is null and seen.name is not null)
      -- In key order, so that two dispatches cannot deadlock.
      order by 1, 2
      on conflict (tenant_id, definition_id) do update set name = coalesce(stored.name, excluded.name)
    )
    select * from known where settings is not null`);
}
