// Creating, changing and deleting connectors.

import type { Edit, Resource } from '../access/resource.ts';
import { NO_TENANT } from '../api/caller.ts';
import { applyChange, unique } from '../base/collections.ts';
import { BusError, CANNOT_CHANGE, conflict, invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { one, type Queryable } from '../db/database.ts';
import { assignments, sql, toJson, values } from '../db/sql.ts';
import { FIRST_RAMP, probeNow, resetBreaker } from '../jobs/breaker.ts';
import { deleteGate, saveGate } from '../jobs/gates.ts';
import type { HttpClient } from '../outbound/http.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { ORIGIN_CHANGED } from '../secrets/unmask.ts';
import { guardButtons } from './chat-apps/buttons.ts';
import type { ConnectorSecrets } from './connector.ts';
import {
  type ConnectorRow,
  type ConnectorUser,
  connectorGate,
  credentialsAad,
  type FindConnectorUsers,
  isUsableBy,
  openConnector,
} from './connector.ts';
import type { ConnectorType } from './destination.ts';
import { resolveUrl } from './endpoint.ts';
import { type ConnectorChange, type ConnectorRules, DEFAULT_RULES } from './schema.ts';
import { type ConnectorSettings, formatOrigin, mergeSettings } from './settings.ts';
import type { ConnectorTypes } from './types.ts';
import { isBuiltIn, queueOfType } from './types.ts';

const MAX_USERS_LISTED = 10;

const CERTIFICATE_EXPIRED = text('The client certificate has expired.', '客户端证书已过期。');
const credentialsRemoved = (names: string): Text =>
  text(
    `These credentials were for the earlier address, and have been removed: ${names}.`,
    `以下凭据属于原地址，已被移除：${names}。`,
  );

type ConnectorEdit = Edit<ConnectorRow, ConnectorChange>;
export type ConnectorResource = Resource<ConnectorRow, ConnectorChange>;

export interface ConnectorDeps {
  cipher: Cipher;
  http: HttpClient;
  types: ConnectorTypes;
}

export function connectorResource(
  { cipher, http, types }: ConnectorDeps,
  userFinders: FindConnectorUsers[],
): ConnectorResource {
  function typeOf({ before, change: { type = '' } }: ConnectorEdit): ConnectorType {
    if (before && type && type !== before.type) throw invalidField('type', CANNOT_CHANGE);
    if (before || types.find(type)) return types.of(before ?? { type });
    const names = types.all.map(({ name }) => name).join(', ');
    throw invalidField('type', text(`must be one of ${names}`, `须为以下之一：${names}`));
  }

  function mergeEditSettings(edit: ConnectorEdit): ConnectorSettings {
    const [{ before, kept, change }, type] = [edit, typeOf(edit)];
    return mergeSettings(type, change, before?.config ?? {}, before && openConnector(before, cipher), !kept);
  }

  async function findUsers(tx: Queryable, id: number): Promise<ConnectorUser[]> {
    const users: ConnectorUser[] = [];
    for (const find of userFinders) users.push(...(await find(tx, id)));
    return users;
  }

  return {
    name: 'connector',
    noun: text('connector', '连接器'),
    table: 'connectors',
    maxPerTenant: 10_000,
    codeSource: (row) => row.name,
    export: (row) => ({ ...applyChange(DEFAULT_RULES, row), type: row.type, config: row.config }),
    secrets(row) {
      const { credentials, config } = cipher.openJson<ConnectorSecrets>(row.credentials, credentialsAad(row.id)) ?? {};
      return { credentials, 'config.headers': config?.headers, 'config.query': config?.query };
    },

    async slowChecks(_db, edit) {
      const { addresses } = mergeEditSettings(edit);
      // A connector can be disabled even if its client package is missing.
      if (edit.change.status !== 'disabled') await typeOf(edit).loadClient?.();
      return addresses.map(
        ({ field, url }) =>
          () =>
            http.checkOnSave(field, url),
      );
    },

    async apply(tx, edit) {
      const { config, secrets, dropped } = mergeEditSettings(edit);
      await guardButtons(tx, cipher, edit, { config, credentials: secrets.credentials });
      const certExpiresAt = typeOf(edit).certificateExpiry?.(secrets.credentials) ?? null;
      // In a configuration file, a null credential asks to keep the stored one, so dropping it is an error.
      const wanted = !edit.kept && dropped.find((name) => edit.change.credentials?.[name] === null);
      if (wanted) throw invalidField(`credentials.${wanted}`, ORIGIN_CHANGED);
      if (dropped.length > 0) edit.warnings.push(credentialsRemoved(dropped.join(', ')));
      if (certExpiresAt && certExpiresAt < new Date()) edit.warnings.push(CERTIFICATE_EXPIRED);
      const before = edit.before ?? (await insertConnector(tx, edit, typeOf(edit)));
      const row = { ...before, ...mergeRules(edit, typeOf(edit)), config };
      if (row.shared && row.tenantId !== NO_TENANT) {
        throw invalidField('shared', text("only the platform's connectors can be shared", '只有平台的连接器可以共享'));
      }
      if (edit.before) checkUsers(types, await findUsers(tx, row.id), before, row);

      const fields = {
        ...applyChange(DEFAULT_RULES, row),
        config: toJson(config),
        credentials: cipher.sealJson(secrets, credentialsAad(row.id)),
        certExpiresAt,
        hasCredentials: Object.keys(secrets.credentials).length > 0,
      };
      await tx.query(
        sql`update zenith_bus.connectors set ${assignments(fields)}, updated_at = now() where id = ${row.id}`,
      );
      await saveConnectorGate(tx, row);
      return row;
    },

    async remove(tx, { id }) {
      const users = await findUsers(tx, id);
      if (users.length > 0) {
        const names = formatUsers(users);
        throw conflict('connector_in_use', text(`It is still used by ${names}.`, `连接器仍被以下配置使用：${names}。`));
      }
      await tx.query(sql`delete from zenith_bus.connectors where id = ${id}`);
      await deleteGate(tx, connectorGate(id));
    },
  };
}

function mergeRules(edit: ConnectorEdit, { rateLimit }: ConnectorType): ConnectorRules {
  const vendorLimit = rateLimit && {
    rateLimitEnabled: true,
    rateLimitMax: rateLimit.max,
    rateLimitWindowSec: rateLimit.windowSec,
  };
  return applyChange(DEFAULT_RULES, vendorLimit ?? {}, edit.kept ?? {}, edit.change);
}

/** Inserts the row without its settings, because sealing them needs the row's id. */
function insertConnector(tx: Queryable, edit: ConnectorEdit, type: ConnectorType): Promise<ConnectorRow> {
  const fields = { ...mergeRules(edit, type), type: type.name, kind: type.kind, tenantId: edit.tenantId, config: '{}' };
  return one(tx, sql`insert into zenith_bus.connectors ${values(fields)} returning *`);
}

/** Refuses a change that would break a user of the connector, or send that user's secrets to another server. */
function checkUsers(types: ConnectorTypes, users: ConnectorUser[], before: ConnectorRow, after: ConnectorRow): void {
  const broken = users.filter(
    (user) =>
      !canUse(types, user, after) ||
      (user.hasSecrets && resolveOrigins(types, user, before) !== resolveOrigins(types, user, after)),
  );
  if (broken.length === 0) return;
  const names = formatUsers(broken);
  throw conflict(
    'connector_in_use',
    text(
      `With this change, these could no longer use it, or would send their own headers or query values to another server: ${names}. Change them first.`,
      `修改后以下配置将无法使用该连接器，或会把自己的请求头、查询参数发往其他服务器：${names}。请先修改它们。`,
    ),
  );
}

async function saveConnectorGate(tx: Queryable, row: ConnectorRow): Promise<void> {
  const key = connectorGate(row.id);
  await saveGate(tx, {
    key,
    name: row.name,
    ...(!isBuiltIn(row.type) && { queue: queueOfType(row.type) }),
    pausedByHand: row.status === 'disabled',
    rateMax: row.rateLimitEnabled ? row.rateLimitMax : null,
    rateWindowMs: row.rateLimitWindowSec * 1000,
    // On a shared connector, one tenant's failures must not slow the others.
    ramp: row.circuitBreakerEnabled && !row.shared ? FIRST_RAMP : null,
    probed: row.kind === 'http' && isBuiltIn(row.type),
    failureThreshold: row.circuitBreakerEnabled ? row.failureThreshold : null,
    cooldownMs: row.cooldownSec * 1000,
    maxCooldownMs: row.cooldownSec * 1000,
  });
  await (row.circuitBreakerEnabled ? probeNow(tx, [key]) : resetBreaker(tx, key));
}

/** The origins that this user's requests can reach, as one text. Undefined if the connector refuses the user's URL. */
function resolveOrigins(
  types: ConnectorTypes,
  { tenantId, url = '' }: ConnectorUser,
  connector: ConnectorRow,
): string | undefined {
  try {
    const clusterUrls = types.of(connector).clusterUrls?.(connector.config) ?? [];
    return [resolveUrl(types, { tenantId, url, connector }), ...clusterUrls].map(formatOrigin).join();
  } catch (error) {
    if (error instanceof BusError) return undefined;
    throw error;
  }
}

function canUse(types: ConnectorTypes, user: ConnectorUser, connector: ConnectorRow): boolean {
  return isUsableBy(connector, user.tenantId) && (!user.url || resolveOrigins(types, user, connector) !== undefined);
}

function formatUsers(users: ConnectorUser[]): string {
  const names = unique(users.map((user) => `${user.kind} "${user.name}"`));
  return (
    names.slice(0, MAX_USERS_LISTED).join(', ') +
    (names.length > MAX_USERS_LISTED ? ` (+${names.length - MAX_USERS_LISTED})` : '')
  );
}
