import type { Edit, Resource } from '../access/resource.ts';
import { applyChange } from '../base/collections.ts';
import { CANNOT_CHANGE, IS_REQUIRED, invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { type ConnectorRow, connectorGate, readReferencedConnector } from '../connectors/connector.ts';
import { resolveUrl } from '../connectors/endpoint.ts';
import type { ConnectorDeps } from '../connectors/resource.ts';
import { formatOrigin } from '../connectors/settings.ts';
import type { ConnectorTypes } from '../connectors/types.ts';
import { one, type Queryable } from '../db/database.ts';
import { assignments, sql, values } from '../db/sql.ts';
import { breakerRules, probeNow, resetBreaker } from '../jobs/breaker.ts';
import { saveGate, subscriptionGate } from '../jobs/gates.ts';
import { recordPlainBodies } from '../requests/bodies.ts';
import { checkBody, checkRequestOptions } from '../requests/options.ts';
import { looksMasked, maskSecret, maskValues } from '../secrets/mask.ts';
import { createUrlUnmasker, unmaskValues } from '../secrets/unmask.ts';
import { DELIVERY_JOB } from './router.ts';
import {
  DEFAULT_SETTINGS,
  type SubscriptionChange,
  type SubscriptionRow,
  type SubscriptionSettings,
} from './schema.ts';
import type { Urls } from './secrets.ts';
import {
  generateSecret,
  maskSubscriptionUrls,
  openSecrets,
  sealPreviousSecrets,
  sealSecrets,
  sealUrls,
} from './secrets.ts';

type SubscriptionEdit = Edit<SubscriptionRow, SubscriptionChange>;
export type SubscriptionResource = Resource<SubscriptionRow, SubscriptionChange>;

const PUSH_FIELDS = [
  'url',
  'connectorId',
  'secret',
  'headers',
  'successWhen',
  'confirmUrl',
  'standardWebhooks',
  'bodyFormat',
] as const;
/** Writing to a feed has no outside effect, so it is safe to repeat. It is also cheaper in large batches. */
const PULL_GATE_SETTINGS = { repeat: 'harmless', maxConcurrency: 256, ramp: null } as const;

const HEADERS_DROPPED = text(
  'The stored headers could not be decrypted and have been removed. Enter them again.',
  '已保存的请求头无法解密，已被移除，请重新填写。',
);

export function subscriptionResource(
  { cipher, http, types }: ConnectorDeps,
  retryBaseMs: number,
): SubscriptionResource {
  return {
    name: 'subscription',
    noun: text('subscription', '订阅'),
    table: 'subscriptions',
    exists: sql`deleted_at is null`,
    maxPerTenant: 10_000,
    codeSource: (row) => row.name,
    export: (row) => ({ ...applyChange(DEFAULT_SETTINGS, row) }),
    secrets(row) {
      const { secret, headers, urls } = openSecrets(row, cipher);
      return { secret, headers, url: urls?.url, confirmUrl: urls?.confirmUrl };
    },

    async slowChecks(db, edit) {
      const settings = mergeSettings(edit);
      const targets = resolveUrls(types, edit.tenantId, settings, await findConnector(db, edit.tenantId, settings));
      return Object.entries(targets).flatMap(([field, url]) => (url ? [() => http.checkOnSave(field, url)] : []));
    },

    async apply(tx, edit) {
      const { tenantId, before, kept, change } = edit;
      const settings = mergeSettings(edit);
      const connector = await findConnector(tx, tenantId, settings);
      checkRequestOptions(settings, tenantId, connector);
      checkSignMode(settings);
      checkBody(settings);
      const stored = before ? openSecrets(before, cipher) : { secret: undefined, headers: {}, urls: undefined };
      const targets = resolveUrls(types, tenantId, settings, connector);
      const previous = before ?? settings;
      const previousConnector =
        previous.connectorId === settings.connectorId ? connector : await findConnector(tx, tenantId, previous);
      const previousTargets = resolveUrls(types, tenantId, previous, previousConnector);
      const origin = (url: URL | undefined): string | undefined => url && formatOrigin(url);
      const unmask = (field: keyof Urls, url: string): string =>
        createUrlUnmasker([
          { masked: previous[field] ?? '', plain: stored.urls?.[field] ?? '', origin: origin(previousTargets[field]) },
        ])(field, url, origin(targets[field]));

      const urls = {
        url: unmask('url', settings.url),
        confirmUrl: settings.confirmUrl && unmask('confirmUrl', settings.confirmUrl),
      };
      const secret = chooseSecret(settings, change, stored.secret);
      const givenHeaders =
        kept && change.headers === undefined ? maskValues(stored.headers ?? {}) : (change.headers ?? {});
      const headers = unmaskValues(
        'headers',
        givenHeaders,
        stored.headers ?? {},
        origin(targets.url) !== origin(previousTargets.url),
      );
      if (!stored.headers && Object.keys(headers).length === 0) edit.warnings.push(HEADERS_DROPPED);

      // A new row is inserted without its secrets, since sealing them needs the row's id.
      const withoutSecrets = { ...settings, ...maskSubscriptionUrls(urls), tenantId };
      const { id } =
        before ??
        (await one<SubscriptionRow>(
          tx,
          sql`insert into zenith_bus.subscriptions ${values(withoutSecrets)} returning id`,
        ));
      const row = await updateSubscription(tx, id, {
        ...settings,
        ...sealUrls(id, urls, cipher),
        ...sealSecrets(id, { secret, headers }, cipher),
        // A secret that is replaced by hand may have leaked, so all earlier secrets stop signing.
        ...(secret !== stored.secret && sealPreviousSecrets(id, [], cipher)),
      });
      await saveSubscriptionGate(tx, row, retryBaseMs);
      // A delivery that may have arrived must be repeated with the same body, not with the new template's.
      if (before && !before.bodyTemplate && row.bodyTemplate) await recordPlainBodies(tx, subscriptionGate(id));
      if (!before && row.mode === 'pull')
        await tx.query(sql`insert into zenith_bus.feeds (subscription_id) values (${id})`);
      return row;
    },

    /**
     * The row is kept for its delivery records, without its secrets. Its gate is opened, so that waiting jobs end as
     * skipped.
     */
    async remove(tx, { id }) {
      const clearedFields = {
        connectorId: null,
        secret: null,
        headers: null,
        urls: null,
        confirmUrl: null,
        previousSecret: null,
      };
      await updateSubscription(tx, id, { ...clearedFields, enabled: false, deletedAt: new Date() });
      await saveGate(tx, { key: subscriptionGate(id), enabled: false, parent: null, pausedByHand: false });
      // Retention deletes the feed's entries together with their events.
      await tx.query(sql`delete from zenith_bus.feeds where subscription_id = ${id}`);
      await resetBreaker(tx, subscriptionGate(id));
      tx.signal(DELIVERY_JOB);
    },
  };
}

export function updateSubscription(
  tx: Queryable,
  id: number,
  fields: Partial<SubscriptionRow>,
): Promise<SubscriptionRow> {
  return one(
    tx,
    sql`update zenith_bus.subscriptions set ${assignments(fields)}, updated_at = now() where id = ${id} returning *`,
  );
}

function mergeSettings({ before, kept, change }: SubscriptionEdit): SubscriptionSettings {
  const settings = applyChange(DEFAULT_SETTINGS, kept ?? {}, change);
  if (before && settings.mode !== before.mode) throw invalidField('mode', CANNOT_CHANGE);
  if (settings.mode === 'push') {
    if (!settings.url) throw invalidField('url', IS_REQUIRED);
    return settings;
  }
  const given = {
    ...settings,
    bodyFormat: settings.bodyFormat !== 'json',
    secret: change.secret,
    headers: Object.keys(change.headers ?? {}).length,
  };
  const pushField = PUSH_FIELDS.find((field) => given[field]);
  if (pushField) throw invalidField(pushField, text('is not for a pull subscription', '不适用于拉取式订阅'));
  return { ...settings, signMode: 'none', ordering: 'instance' };
}

function findConnector(
  db: Queryable,
  tenantId: string,
  { connectorId }: SubscriptionSettings,
): Promise<ConnectorRow | undefined> {
  return readReferencedConnector(db, tenantId, connectorId, ['http', 'broker']);
}

/** Resolves a subscription's URLs against its connector. */
function resolveUrls(
  types: ConnectorTypes,
  tenantId: string,
  settings: SubscriptionSettings,
  connector: ConnectorRow | undefined,
): Record<keyof Urls, URL | undefined> {
  const resolve = (field: keyof Urls): URL | undefined =>
    settings[field] ? resolveUrl(types, { tenantId, url: settings[field], connector }, field) : undefined;
  return { url: resolve('url'), confirmUrl: resolve('confirmUrl') };
}

function checkSignMode(settings: SubscriptionSettings): void {
  for (const field of ['confirmUrl', 'standardWebhooks'] as const) {
    if (settings[field] && settings.signMode === 'none') {
      throw invalidField(field, text('needs signMode hmacSha256', '需要签名方式为 hmacSha256'));
    }
  }
}

function chooseSecret(
  { signMode }: SubscriptionSettings,
  { secret: given }: SubscriptionChange,
  stored: string | undefined,
): string | undefined {
  const isKept = !given || (stored && (given === stored || given === maskSecret(stored)));
  if (isKept) return stored ?? (signMode === 'hmacSha256' ? generateSecret() : undefined);
  if (!looksMasked(given)) return given;
  throw invalidField(
    'secret',
    text('is a mask, not a secret; leave it blank to keep the stored one', '这是掩码而不是密钥；留空即可保留现有密钥'),
  );
}

async function saveSubscriptionGate(tx: Queryable, row: SubscriptionRow, retryBaseMs: number): Promise<void> {
  await saveGate(tx, {
    key: subscriptionGate(row.id),
    name: row.name,
    queue: DELIVERY_JOB,
    parent: row.connectorId === null ? null : connectorGate(row.connectorId),
    enabled: row.enabled,
    maxAttempts: row.maxAttempts,
    maxConcurrency: row.maxConcurrency,
    repeat: row.receiverDeduplicates ? 'deduplicated' : 'unsafe',
    ...breakerRules(retryBaseMs),
    probed: true,
    confirms: row.confirmUrl !== null,
    ...(row.mode === 'pull' && PULL_GATE_SETTINGS),
  });
  await probeNow(tx, [subscriptionGate(row.id)]);
}
