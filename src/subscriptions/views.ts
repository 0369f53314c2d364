import type { z } from 'zod';
import { type Caller, visibleTo } from '../api/caller.ts';
import { type Page, readPage } from '../api/paging.ts';
import { text } from '../base/text.ts';
import type { ConnectorUser } from '../connectors/connector.ts';
import type { Queryable } from '../db/database.ts';
import { findOne } from '../db/database.ts';
import { contains, equals, type Sql, sql } from '../db/sql.ts';
import { KEEPS_FAILING } from '../jobs/breaker.ts';
import { countJobsAt, countWaiting, IS_DEAD } from '../jobs/conditions.ts';
import { subscriptionGateSql } from '../jobs/gates.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { maskSecret, maskValues } from '../secrets/mask.ts';
import { countUnacknowledged } from './feed/store.ts';
import type { SubscriptionRow, SubscriptionView, subscriptionHealth, subscriptionQuery } from './schema.ts';
import { isInGracePeriod, openSecrets } from './secrets.ts';

type RowWithHealth = SubscriptionRow & z.input<typeof subscriptionHealth> & { definitionName: string | null };

const STATE = sql`
  case when gate.paused_by_hand or gate.paused_until is not null then 'paused'
       when gate.failures > 0 or ${KEEPS_FAILING}
         or (select paused_until is not null from zenith_bus.gates where key = gate.parent) then 'failing' else 'ok' end`;

const COLUMNS = sql`
  (select name from zenith_bus.definitions where (tenant_id, definition_id) = (subscription.tenant_id, subscription.definition_id))
    as definition_name,
  subscription.*, ${STATE} as state, gate.paused_by_hand, gate.last_success_at,
  case when not gate.paused_by_hand then gate.paused_until end as paused_until,
  ${countWaiting(sql`'webhook_delivery'`, sql`subscription.tenant_id`, sql`gate.key`)}
    + ${countUnacknowledged(sql`subscription.id`)} as backlog,
  ${countJobsAt(sql`gate.key`, IS_DEAD)} as dead`;
const TABLES = sql`
  zenith_bus.subscriptions subscription
  left join zenith_bus.gates gate on gate.key = ${subscriptionGateSql(sql`subscription.id`)}`;

function showSubscription(row: RowWithHealth, cipher: Cipher): SubscriptionView {
  const { secret, headers = {} } = openSecrets(row, cipher);
  return {
    ...row,
    url: row.url || null,
    previousSecretUntil: isInGracePeriod(row) ? row.previousSecretUntil : null,
    secretMasked: secret ? maskSecret(secret) : null,
    headers: maskValues(headers),
    health: row,
  };
}

export async function listSubscriptions(
  db: Queryable,
  cipher: Cipher,
  caller: Caller,
  query: z.output<typeof subscriptionQuery>,
): Promise<Page<SubscriptionView>> {
  const where = [
    sql`deleted_at is null`,
    visibleTo(caller, 'tenant_id', query.tenantId),
    contains(['subscription.name', 'description', 'url'], query.keyword),
    equals('definition_id', query.definitionId),
    equals('subscription.enabled', query.enabled),
    query.state && sql`${STATE} = ${query.state}`,
  ];
  const page = await readPage<RowWithHealth>(db, { select: COLUMNS, from: TABLES, where }, query);
  return { ...page, list: page.list.map((row) => showSubscription(row, cipher)) };
}

export async function getSubscription(
  db: Queryable,
  cipher: Cipher,
  caller: Caller,
  id: number,
): Promise<SubscriptionView> {
  return showSubscription(
    await findVisible<RowWithHealth>(db, caller, id, sql`select ${COLUMNS} from ${TABLES}`),
    cipher,
  );
}

export function findSubscription(db: Queryable, caller: Caller, id: number): Promise<SubscriptionRow> {
  return findVisible(db, caller, id, sql`select * from zenith_bus.subscriptions`);
}

function findVisible<Row>(db: Queryable, caller: Caller, id: number, select: Sql): Promise<Row> {
  return findOne(
    db,
    text('subscription', '订阅'),
    sql`${select} where id = ${id} and deleted_at is null and ${visibleTo(caller, 'tenant_id')} `,
  );
}

export function findSubscriptionsUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  return db.query(
    sql`select 'subscription' as kind, name, tenant_id, used.url, headers is not null or urls is not null as has_secrets
        from zenith_bus.subscriptions, unnest(array[subscriptions.url, confirm_url]) as used (url)
        where connector_id = ${connectorId} and used.url is not null`,
  );
}
