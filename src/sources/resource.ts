// Creating, changing and deleting sources.

import type { Edit, Resource } from '../access/resource.ts';
import { checkAccess } from '../api/caller.ts';
import { parseTime } from '../api/time.ts';
import { applyChange } from '../base/collections.ts';
import { CANNOT_CHANGE, invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { type ConnectorUser, connectorGate, type FindConnectorUsers, readConnectors } from '../connectors/connector.ts';
import { mergeSettings } from '../connectors/settings.ts';
import { one, type Queryable } from '../db/database.ts';
import { assignments, sql, toJson, values } from '../db/sql.ts';
import { buildOperationGate, hostGate } from '../host/gates.ts';
import { probeNow } from '../jobs/breaker.ts';
import { saveGate } from '../jobs/gates.ts';
import { stringifyExact } from '../json/raw.ts';
import { updateButtons } from '../people/cards/update-cards.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { ORIGIN_CHANGED } from '../secrets/unmask.ts';
import { credentialsAad, openCredentials } from './open.ts';
import type { SourceChange, SourceRow } from './schema.ts';
import { type SourceType, WRITES, type WriteOperation } from './type.ts';
import { queueOfSourceType, type SourceTypes } from './types.ts';

const DEFAULTS = { name: '', enabled: true, connectorId: 0 };

type SourceEdit = Edit<SourceRow, SourceChange>;
export type SourceResource = Resource<SourceRow, SourceChange>;

interface SourceDeps {
  cipher: Cipher;
  timeZone: string;
  settings: { retryBaseMs: number };
}

export function sourceResource(
  { cipher, timeZone, settings }: SourceDeps,
  types: SourceTypes,
  otherUsers: FindConnectorUsers[],
): SourceResource {
  return {
    name: 'source',
    noun: text('source', '事件源'),
    table: 'sources',
    exists: sql`deleted_at is null`,
    maxPerTenant: 20,
    codeSource: (row) => row.name,
    export: (row) => ({
      ...applyChange(DEFAULTS, row),
      type: row.type,
      config: row.config,
      importSince: row.importSince?.toISOString(),
    }),
    secrets: (row) => ({ credentials: openCredentials(row, cipher) }),

    async apply(tx, edit) {
      const { caller, tenantId, before, kept, change } = edit;
      const [type, own] = [typeOf(types, edit), applyChange(DEFAULTS, kept ?? {}, change)];
      await checkConnector(tx, tenantId, own.connectorId, otherUsers);
      const { config, credentials } = mergeSourceSettings(type, cipher, edit);
      const { writes, links = {}, pollMs, grants = [] } = type.abilities(config, credentials);
      for (const permission of grants) checkAccess(caller, permission);
      const since =
        change.importSince === undefined
          ? kept?.importSince
          : change.importSince && parseTime(change.importSince, timeZone);

      const id = before?.id ?? (await insertSource(tx, edit, type));
      const fields = {
        ...own,
        config: stringifyExact(config),
        credentials: cipher.sealJson(credentials, credentialsAad(id)),
        hasCredentials: Object.keys(credentials).length > 0,
        importSince: since || null,
        links: toJson(links),
        canAct: own.enabled && writes.includes('actOnTask'),
        isPolled: pollMs !== undefined,
      };
      const row = await one<SourceRow>(
        tx,
        sql`update zenith_bus.sources set ${assignments(fields)} where id = ${id} returning *`,
      );
      await saveGates(tx, row, writes, settings.retryBaseMs);
      await resumeWork(tx, row);
      await updateButtons(tx, sql`source_id = ${id}`);
      return row;
    },

    async remove(tx, { id }) {
      await tx.query(sql`
        update zenith_bus.sources set deleted_at = now(), enabled = false, can_act = false, credentials = null where id = ${id}`);
      await tx.query(sql`delete from zenith_bus.source_problems where source_id = ${id}`);
      await tx.query(sql`delete from zenith_bus.source_states where source_id = ${id}`);
      await updateButtons(tx, sql`source_id = ${id}`);
    },
  };
}

function typeOf(types: SourceTypes, { before, change: { type = '' } }: SourceEdit): SourceType {
  if (before && type && type !== before.type) throw invalidField('type', CANNOT_CHANGE);
  if (before || types.find(type)) return types.of(before ?? { type });
  const names = types.names.join(', ');
  throw invalidField('type', text(`must be one of ${names}`, `须为以下之一：${names}`));
}

/** Its account in the engine is for sources alone. And a tenant may not read what a shared connector is answered. */
async function checkConnector(
  tx: Queryable,
  tenantId: string,
  id: number,
  otherUsers: FindConnectorUsers[],
): Promise<void> {
  const connector = (await readConnectors(tx, [id])).get(id);
  if (connector?.tenantId !== tenantId || connector.kind !== 'http') {
    throw invalidField(
      'connectorId',
      text(
        "must be an HTTP connector of the tenant's own, and not a shared one",
        '须为本租户自己的 HTTP 连接器，不能是共享的',
      ),
    );
  }
  for (const findUsers of otherUsers) {
    const [user] = await findUsers(tx, id);
    if (!user) continue;
    throw invalidField(
      'connectorId',
      text(
        `is used by the ${user.kind} ${user.name}, and a source needs one of its own`,
        `已被“${user.name}”使用，事件源须使用单独的连接器`,
      ),
    );
  }
}

/** Tokens that are made with its credentials go to its connector, so another connector needs them given again. */
export function mergeSourceSettings(
  type: SourceType,
  cipher: Cipher,
  { before, kept, change }: Pick<SourceEdit, 'before' | 'kept' | 'change'>,
): { config: Record<string, unknown>; credentials: Record<string, string> } {
  const stored = before && { config: before.config, credentials: openCredentials(before, cipher) ?? {} };
  const { config, secrets } = mergeSettings(
    { ...type, addresses: () => [] },
    change,
    before?.config ?? {},
    stored,
    !kept,
  );
  const carried = Object.keys(secrets.credentials).find((name) => !change.credentials?.[name]?.trim());
  if (carried && (change.connectorId ?? before?.connectorId) !== before?.connectorId)
    throw invalidField(`credentials.${carried}`, ORIGIN_CHANGED);
  return { config, credentials: secrets.credentials };
}

/** A source that is made again, with the same type and code, is the same one, and so has its instances back. */
async function insertSource(tx: Queryable, { tenantId, change }: SourceEdit, type: SourceType): Promise<number> {
  const [revived] = await tx.query<{ id: number }>(sql`
    update zenith_bus.sources set deleted_at = null where id = (
      select max(id) from zenith_bus.sources where (tenant_id, type, code) = (${tenantId}, ${type.name}, ${change.code}) and deleted_at is not null)
    returning id`);
  const blank = { tenantId, type: type.name, name: '', enabled: false, config: '{}' };
  const { id } =
    revived ?? (await one<{ id: number }>(tx, sql`insert into zenith_bus.sources ${values(blank)} returning id`));
  await tx.query(sql`insert into zenith_bus.source_states (source_id) values (${id})`);
  return id;
}

async function saveGates(tx: Queryable, row: SourceRow, writes: WriteOperation[], retryBaseMs: number): Promise<void> {
  const gates = (['getInstance', ...WRITES] as const).map((operation) => ({
    ...buildOperationGate(operation, { hostDeduplicates: false, retryBaseMs }),
    key: hostGate(operation, row.id),
    name: row.name,
    queue: queueOfSourceType(row.type),
    parent: connectorGate(row.connectorId),
    enabled: operation === 'getInstance' || writes.includes(operation),
  }));
  for (const gate of gates) await saveGate(tx, gate);
  await probeNow(
    tx,
    gates.map(({ key }) => key),
  );
}

/** An edit may have mended what failed. An import starts over only if it is to go back to another time. */
async function resumeWork(tx: Queryable, { id, importSince }: SourceRow): Promise<void> {
  await tx.query(sql`update zenith_bus.source_problems set due_at = now(), tries = 0 where source_id = ${id}`);
  await tx.query(sql`update zenith_bus.source_states set errors = '{}' where source_id = ${id}`);
  await tx.query(sql`
    update zenith_bus.source_states
    set import_since = ${importSince}, import_cursor = null, import_done = 0, import_total = null, import_finished_at = null
    where source_id = ${id} and ${importSince !== null} and import_since is distinct from ${importSince}`);
}

export function findSourcesUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  return db.query(sql`
    select 'source' as kind, name, tenant_id, has_credentials as has_secrets
    from zenith_bus.sources where connector_id = ${connectorId} and deleted_at is null`);
}
