// Creating, changing and deleting subscriptions.

import { audit, fieldsIn } from '../access/audit.ts';
import { type Caller, checkSameTenant, tenantFor } from '../api/caller.ts';
import type { Saved } from '../api/saved.ts';
import { invalidField } from '../base/errors.ts';
import { applyChange } from '../base/merge.ts';
import { type Text, text } from '../base/text.ts';
import { connectorGate } from '../connectors/connector.ts';
import { checkAddress, resolveUrl } from '../connectors/http/endpoint.ts';
import { namedConnector } from '../connectors/types.ts';
import { one, type Queryable } from '../db/database.ts';
import { assignments, sql, values } from '../db/sql.ts';
import { breakerRules, probeNow, resetBreaker } from '../jobs/breaker.ts';
import { saveGate, subscriptionGate } from '../jobs/gates.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { maskValues, unmaskValues } from '../outbound/fields.ts';
import type { Guard } from '../outbound/guard.ts';
import { standardSecretOf } from '../outbound/signature.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { looksMasked, maskSecret, maskUrl } from '../secrets/mask.ts';
import { placeOf } from '../secrets/places.ts';
import {
  DEFAULT_SETTINGS,
  type SubscriptionChange,
  type SubscriptionRow,
  type SubscriptionSettings,
} from './schema.ts';
import { newSecret, openSecrets, previousSecretPlace, type SubscriptionSecrets, sealSecrets } from './secrets.ts';
import { findSubscription, lockSubscription } from './views.ts';

type Target = Pick<SubscriptionRow, 'tenantId' | 'url' | 'connectorId'>;

export class Subscriptions {
  constructor(
    private readonly ledger: Ledger,
    private readonly cipher: Cipher,
    private readonly guard: Guard,
  ) {}

  async create(caller: Caller, input: SubscriptionChange): Promise<Saved> {
    const fields = { ...applyChange(DEFAULT_SETTINGS, input), tenantId: tenantFor(caller, input.tenantId) };
    const warnings = await this.#check(fields);
    const secrets = chooseSecrets(fields, input, { secret: undefined, headers: {} }, false);

    return this.ledger.db.transaction(async (tx) => {
      const row = await one<SubscriptionRow>(
        tx,
        sql`insert into zenith_bus.subscriptions ${values(fields)} returning *`,
      );
      await this.#store(tx, row, secrets);
      await audit(tx, caller, 'subscription.create', row, describe(row, input));
      return { id: row.id, warnings };
    });
  }

  async update(caller: Caller, id: number, change: SubscriptionChange): Promise<Saved> {
    const { db } = this.ledger;
    // The name is looked up before the transaction, which must not wait on the network.
    const seen = await findSubscription(db, caller, id);
    checkSameTenant(seen, change.tenantId);
    const warnings = await this.#check(changed(seen, change));

    await db.transaction(async (tx) => {
      const before = await lockSubscription(tx, caller, id);
      const row = changed(before, change);
      const stored = openSecrets(before, this.cipher);
      const originChanged = (await urlOf(tx, row)).origin !== (await urlOf(tx, before)).origin;
      const secrets = chooseSecrets(row, change, stored, originChanged);
      if (!stored.headers && Object.keys(secrets.headers ?? {}).length === 0) warnings.push(HEADERS_DROPPED);
      await this.#store(tx, row, secrets);
      // A secret that is replaced by hand has perhaps leaked, so no earlier one goes on signing.
      if (secrets.secret !== stored.secret) await keepPreviousSecret(tx, id, null, 0);
      await audit(tx, caller, 'subscription.update', row, describe(row, change));
    });
    return { id, warnings };
  }

  toggle(caller: Caller, id: number, enabled: boolean): Promise<void> {
    return this.#change(caller, id, enabled ? 'enable' : 'disable', async (tx) => {
      await tx.query(
        sql`update zenith_bus.subscriptions set enabled = ${enabled}, updated_at = now() where id = ${id}`,
      );
      await saveGate(tx, { key: subscriptionGate(id), enabled });
    });
  }

  pause(caller: Caller, id: number): Promise<void> {
    return this.#change(caller, id, 'pause', (tx) => saveGate(tx, { key: subscriptionGate(id), pausedByHand: true }));
  }

  resume(caller: Caller, id: number): Promise<void> {
    return this.#change(caller, id, 'resume', async (tx) => {
      await saveGate(tx, { key: subscriptionGate(id), pausedByHand: false });
      await resetBreaker(tx, subscriptionGate(id));
    });
  }

  /** Makes a new secret. The present one goes on signing beside it for a while, so that receivers can change over. */
  rotateSecret(caller: Caller, id: number, graceSec: number): Promise<void> {
    return this.#change(caller, id, 'rotateSecret', async (tx, row) => {
      const { secret } = openSecrets(row, this.cipher);
      const sealed = this.cipher.seal(newSecret(), placeOf('subscriptions.secret', id));
      await tx.query(sql`update zenith_bus.subscriptions set secret = ${sealed}, updated_at = now() where id = ${id}`);
      await keepPreviousSecret(tx, id, secret ? this.cipher.seal(secret, previousSecretPlace(id)) : null, graceSec);
    });
  }

  /** The row stays for its history, without its secrets. Its gate opens, so that waiting jobs end as skipped. */
  delete(caller: Caller, id: number): Promise<void> {
    return this.#change(caller, id, 'delete', async (tx, row) => {
      const remains = {
        enabled: false,
        url: maskUrl(row.url),
        connectorId: null,
        secret: null,
        headers: null,
        confirmUrl: null,
        previousSecret: null,
      };
      await tx.query(
        sql`update zenith_bus.subscriptions set ${assignments(remains)}, deleted_at = now() where id = ${id}`,
      );
      await saveGate(tx, { key: subscriptionGate(id), enabled: false, parent: null, pausedByHand: false });
      await resetBreaker(tx, subscriptionGate(id));
    });
  }

  async revealSecrets(caller: Caller, id: number): Promise<SubscriptionSecrets & { standardSecret?: string }> {
    const row = await findSubscription(this.ledger.db, caller, id);
    await audit(this.ledger.db, caller, 'subscription.viewSecret', row, { name: row.name });
    const { secret, headers } = openSecrets(row, this.cipher);
    return { secret, headers, standardSecret: row.standardWebhooks && secret ? standardSecretOf(secret) : undefined };
  }

  /** The checks that may wait on the network, and so come before the transaction. */
  async #check(fields: SubscriptionSettings & { tenantId: string }): Promise<Text[]> {
    const { tenantId, connectorId, signMode } = fields;
    const connector = await namedConnector(this.ledger.db, tenantId, connectorId, ['http']);
    if (fields.successWhen && connector && connector.tenantId !== tenantId) {
      throw invalidField(
        'successWhen',
        text('cannot read the replies of a shared connector', '不能读取共享连接器的响应'),
      );
    }
    for (const field of ['confirmUrl', 'standardWebhooks'] as const) {
      if (fields[field] && signMode === 'none') {
        throw invalidField(field, text('needs signMode hmacSha256', '需要签名方式为 hmacSha256'));
      }
    }
    const warnings: Text[] = [];
    for (const field of ['url', 'confirmUrl'] as const) {
      const url = fields[field];
      if (url) {
        warnings.push(...(await checkAddress(this.guard, field, resolveUrl({ tenantId, url, connector }, field))));
      }
    }
    return warnings;
  }

  async #change(
    caller: Caller,
    id: number,
    verb: string,
    apply: (tx: Queryable, row: SubscriptionRow) => Promise<void>,
  ): Promise<void> {
    await this.ledger.db.transaction(async (tx) => {
      const row = await lockSubscription(tx, caller, id);
      await apply(tx, row);
      await audit(tx, caller, `subscription.${verb}`, row, { name: row.name });
    });
    this.ledger.db.signal('webhook_delivery');
  }

  async #store(tx: Queryable, row: SubscriptionRow, secrets: SubscriptionSecrets): Promise<void> {
    const fields = { ...applyChange(DEFAULT_SETTINGS, row), ...sealSecrets(row.id, secrets, this.cipher) };
    await tx.query(
      sql`update zenith_bus.subscriptions set ${assignments(fields)}, updated_at = now() where id = ${row.id}`,
    );
    await saveGate(tx, {
      key: subscriptionGate(row.id),
      name: row.name,
      queue: 'webhook_delivery',
      parent: row.connectorId === null ? null : connectorGate(row.connectorId),
      enabled: row.enabled,
      maxAttempts: row.maxAttempts,
      maxConcurrency: row.maxConcurrency,
      repeat: row.receiverDeduplicates ? 'deduplicated' : 'unsafe',
      ...breakerRules(this.ledger.settings.retryBaseMs),
      probed: true,
    });
    await probeNow(tx, [subscriptionGate(row.id)]);
  }
}

const HEADERS_DROPPED = text(
  'The stored headers could not be decrypted and have been removed. Enter them again.',
  '已保存的请求头无法解密，已被移除，请重新填写。',
);

async function keepPreviousSecret(tx: Queryable, id: number, sealed: string | null, graceSec: number): Promise<void> {
  await tx.query(sql`
    update zenith_bus.subscriptions
    set previous_secret = ${sealed}, previous_secret_until = now() + ${sealed && graceSec} * interval '1 second'
    where id = ${id}`);
}

function changed(row: SubscriptionRow, change: SubscriptionChange): SubscriptionRow {
  return { ...row, ...applyChange(DEFAULT_SETTINGS, row, change) };
}

async function urlOf(db: Queryable, { tenantId, url, connectorId }: Target): Promise<URL> {
  return resolveUrl({ tenantId, url, connector: await namedConnector(db, tenantId, connectorId, ['http']) });
}

function chooseSecrets(
  { signMode }: SubscriptionSettings,
  change: SubscriptionChange,
  stored: SubscriptionSecrets,
  originChanged: boolean,
): SubscriptionSecrets {
  const keepsSecret = !change.secret || (stored.secret && change.secret === maskSecret(stored.secret));
  if (!keepsSecret && looksMasked(change.secret ?? '')) {
    throw invalidField(
      'secret',
      text(
        'is a mask, not a secret; leave it blank to keep the stored one',
        '这是掩码而不是密钥；留空即可保留现有密钥',
      ),
    );
  }
  const secret = keepsSecret ? stored.secret : (change.secret ?? undefined);
  const storedHeaders = stored.headers ?? {};
  const givenHeaders = change.headers === undefined ? maskValues(storedHeaders) : (change.headers ?? {});
  return {
    secret: secret ?? (signMode === 'hmacSha256' ? newSecret() : undefined),
    headers: unmaskValues('headers', givenHeaders, storedHeaders, originChanged),
  };
}

function describe(row: SubscriptionRow, change: SubscriptionChange): object {
  return {
    ...applyChange(DEFAULT_SETTINGS, row),
    url: maskUrl(row.url),
    confirmUrl: row.confirmUrl && maskUrl(row.confirmUrl),
    fields: fieldsIn(change),
  };
}
