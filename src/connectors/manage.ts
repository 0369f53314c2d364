// Creating, changing, testing and deleting connectors.

import { audit, fieldsIn } from '../access/audit.ts';
import { type Caller, checkSameTenant, NO_TENANT, tenantFor } from '../api/caller.ts';
import type { Saved } from '../api/saved.ts';
import { unique } from '../base/collections.ts';
import { BusError, CANNOT_CHANGE, codeOf, conflict, invalidField } from '../base/errors.ts';
import { applyChange } from '../base/merge.ts';
import { type Locale, text } from '../base/text.ts';
import { one, type Queryable } from '../db/database.ts';
import { assignments, sql, toJson, values } from '../db/sql.ts';
import { probeNow, resetBreaker } from '../jobs/breaker.ts';
import { deleteGate, saveGate } from '../jobs/gates.ts';
import type { Ledger } from '../jobs/ledger.ts';
import type { HttpClient } from '../outbound/http.ts';
import type { Outcome } from '../outbound/outcome.ts';
import type { Cipher } from '../secrets/cipher.ts';
import {
  type Connector,
  type ConnectorRow,
  type ConnectorUser,
  connectorGate,
  credentialsPlace,
  credentialsUnreadable,
  type FindConnectorUsers,
  isUsableBy,
  openConnector,
} from './connector.ts';
import { checkAddress, resolveUrl } from './http/endpoint.ts';
import { type ConnectorChange, DEFAULT_RULES } from './schema.ts';
import { type ConnectorSettings, mergeSettings } from './settings.ts';
import { runTest, type TestResult } from './test-call.ts';
import { type ConnectorTest, testMessage } from './test-message.ts';
import { typeOf } from './types.ts';
import { findOwnConnector, lockOwnConnector } from './views.ts';

const USERS_NAMED = 10;

export class Connectors {
  constructor(
    private readonly ledger: Ledger,
    private readonly cipher: Cipher,
    private readonly http: HttpClient,
    private readonly userFinders: FindConnectorUsers[],
  ) {}

  async create(caller: Caller, input: ConnectorChange & { type: string }): Promise<Saved> {
    const type = typeOf(input);
    const vendorLimit = type.rateLimit && {
      rateLimitEnabled: true,
      rateLimitMax: type.rateLimit.max,
      rateLimitWindowSec: type.rateLimit.windowSec,
    };
    const rules = applyChange(DEFAULT_RULES, vendorLimit ?? {}, input);
    const fields = { ...rules, type: input.type, tenantId: tenantFor(caller, input.tenantId), config: '{}' };
    const settings = mergeSettings(type, input, {}, undefined);
    const warnings = await checkAddress(this.http.guard, settings.address.field, settings.address.url);

    return this.#saving(async (tx) => {
      const row = await one<ConnectorRow>(tx, sql`insert into zenith_bus.connectors ${values(fields)} returning *`);
      await this.#store(tx, row, settings);
      await audit(tx, caller, 'connector.create', row, { name: row.name, type: row.type });
      return { id: row.id, warnings };
    });
  }

  async update(caller: Caller, id: number, change: ConnectorChange): Promise<Saved> {
    const merge = (row: ConnectorRow): ConnectorSettings =>
      mergeSettings(typeOf(row), change, row.config, openConnector(row, this.cipher));
    // The name is looked up before the transaction, which must not wait on the network.
    const seen = await findOwnConnector(this.ledger.db, caller, id);
    checkSameTenant(seen, change.tenantId);
    if (change.type && change.type !== seen.type) throw invalidField('type', CANNOT_CHANGE);
    const { address } = merge(seen);
    const warnings = await checkAddress(this.http.guard, address.field, address.url);

    return this.#saving(async (tx) => {
      const before = await lockOwnConnector(tx, caller, id);
      const settings = merge(before);
      const row = { ...before, ...applyChange(DEFAULT_RULES, before, change), config: settings.config };
      const broken = (await this.#users(tx, id)).filter(
        (user) => !canUse(user, row) || (user.hasHeaders && originOf(before) !== originOf(row)),
      );
      if (broken.length > 0) {
        const names = nameUsers(broken);
        throw conflict(
          'connector_in_use',
          text(
            `With this change, these could no longer use it, or would send their own headers to another server: ${names}. Change them first.`,
            `修改后以下配置将无法使用该连接器，或会把自己的请求头发往其他服务器：${names}。请先修改它们。`,
          ),
        );
      }
      await this.#store(tx, row, settings);
      await audit(tx, caller, 'connector.update', row, { name: row.name, fields: fieldsIn(change) });
      return { id, warnings };
    });
  }

  delete(caller: Caller, id: number): Promise<void> {
    return this.ledger.db.transaction(async (tx) => {
      const row = await lockOwnConnector(tx, caller, id);
      const users = await this.#users(tx, id);
      if (users.length > 0) {
        const names = nameUsers(users);
        throw conflict('connector_in_use', text(`It is still used by ${names}.`, `连接器仍被以下配置使用：${names}。`));
      }
      await tx.query(sql`delete from zenith_bus.connectors where id = ${id}`);
      await deleteGate(tx, connectorGate(id));
      await audit(tx, caller, 'connector.delete', row, { name: row.name });
    });
  }

  /** A test that passes closes the breaker. */
  async test(caller: Caller, id: number, input: ConnectorTest, locale: Locale): Promise<TestResult> {
    const { db } = this.ledger;
    const row = await findOwnConnector(db, caller, id);
    const connector = openConnector(row, this.cipher);
    const type = typeOf(row);
    const message = testMessage(type.channel, input, locale);
    const send = (opened: Connector): Promise<Outcome> =>
      (!message.to && type.check?.(this.http, opened)) ||
      type.send(this.http, opened, message, { operationKey: crypto.randomUUID() });
    const result = await runTest(db, { connectorId: id, tenantId: row.tenantId, source: 'connector_test' }, async () =>
      connector ? send(connector) : credentialsUnreadable(),
    );
    if (result.ok) await resetBreaker(db, connectorGate(id));
    return result;
  }

  async #users(tx: Queryable, id: number): Promise<ConnectorUser[]> {
    const users: ConnectorUser[] = [];
    for (const find of this.userFinders) users.push(...(await find(tx, id)));
    return users;
  }

  async #saving(save: (tx: Queryable) => Promise<Saved>): Promise<Saved> {
    try {
      return await this.ledger.db.transaction(save);
    } catch (error) {
      if (codeOf(error) !== '23505') throw error;
      const why = text('another connector has this code', '该编码已被其他连接器使用');
      throw new BusError(409, 'code_in_use', text(`code: ${why.en}`, `code: ${why['zh-CN']}`), [
        { path: 'code', text: why },
      ]);
    }
  }

  async #store(tx: Queryable, row: ConnectorRow, { config, secrets }: ConnectorSettings): Promise<void> {
    if (row.shared && row.tenantId !== NO_TENANT) {
      throw invalidField('shared', text("only the platform's connectors can be shared", '只有平台的连接器可以共享'));
    }
    const fields = {
      ...applyChange(DEFAULT_RULES, row),
      config: toJson(config),
      credentials: this.cipher.sealJson(secrets, credentialsPlace(row.id)),
      hasCredentials: Object.keys(secrets.credentials).length > 0,
    };
    await tx.query(
      sql`update zenith_bus.connectors set ${assignments(fields)}, updated_at = now() where id = ${row.id}`,
    );

    const key = connectorGate(row.id);
    await saveGate(tx, {
      key,
      name: row.name,
      pausedByHand: row.status === 'disabled',
      rateMax: row.rateLimitEnabled ? row.rateLimitMax : null,
      rateWindowMs: row.rateLimitWindowSec * 1000,
      failureThreshold: row.circuitBreakerEnabled ? row.failureThreshold : null,
      cooldownMs: row.cooldownSec * 1000,
      maxCooldownMs: row.cooldownSec * 1000,
    });
    await (row.circuitBreakerEnabled ? probeNow(tx, [key]) : resetBreaker(tx, key));
  }
}

function originOf({ config }: ConnectorRow): string | undefined {
  return URL.parse(String(config.baseUrl))?.origin;
}

function canUse({ tenantId, url }: ConnectorUser, connector: ConnectorRow): boolean {
  try {
    if (url) resolveUrl({ tenantId, url, connector });
    return isUsableBy(connector, tenantId);
  } catch {
    return false;
  }
}

function nameUsers(users: ConnectorUser[]): string {
  const names = unique(users.map((user) => `${user.kind} "${user.name}"`));
  return (
    names.slice(0, USERS_NAMED).join(', ') + (names.length > USERS_NAMED ? ` (+${names.length - USERS_NAMED})` : '')
  );
}
