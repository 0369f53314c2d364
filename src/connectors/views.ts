import type { z } from 'zod';
import { type Caller, NO_TENANT, visibleTo } from '../api/caller.ts';
import { type Page, readPage } from '../api/paging.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { findOne } from '../db/database.ts';
import { contains, equals, type Sql, sql } from '../db/sql.ts';
import { KEEPS_FAILING } from '../jobs/breaker.ts';
import { chatRulesOf } from './chat-apps/apps.ts';
import { CALLBACK_PATH, type ConnectorRow, connectorGateSql } from './connector.ts';
import type { ConnectorView, connectorQuery } from './schema.ts';

type RowWithBreaker = ConnectorRow & Pick<ConnectorView, 'breakerState' | 'failing'>;

export function toConnectorView(row: RowWithBreaker, publicUrl = ''): ConnectorView {
  const hasCallback = chatRulesOf(row)?.readCallback;
  const callbackUrl = publicUrl.replace(/\/+$/, '') + CALLBACK_PATH.replace('{id}', String(row.id));
  return { ...row, callbackUrl: hasCallback ? callbackUrl : null };
}

/** The breaker's state is read from the connector's gate. Once a pause has run out, a trial call may start. */
const COLUMNS = sql`
  connector.*, (
    select case when paused_until is null then 'closed' when paused_until > now() then 'open' else 'halfOpen' end
    from zenith_bus.gates where key = ${connectorGateSql(sql`connector.id`)}
  ) as breaker_state, (
    select failures > 0 or ${KEEPS_FAILING} from zenith_bus.gates gate where key = ${connectorGateSql(sql`connector.id`)}
  ) as failing`;

/** A tenant also sees the connectors that the platform shares. */
function usableBy(caller: Caller, tenantId?: string): Sql {
  return sql`(${visibleTo(caller, 'tenant_id', tenantId)} or (tenant_id = ${NO_TENANT} and shared))`;
}

export function listConnectors(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof connectorQuery>,
): Promise<Page<RowWithBreaker>> {
  const where = [
    usableBy(caller, query.tenantId),
    contains(['name', 'code'], query.keyword),
    equals('type', query.type),
    equals('status', query.status),
  ];
  return readPage(db, { select: COLUMNS, from: sql`zenith_bus.connectors connector`, where }, query);
}

export function getConnector(db: Queryable, caller: Caller, id: number): Promise<RowWithBreaker> {
  return findConnector(db, id, usableBy(caller));
}

export function findOwnConnector(db: Queryable, caller: Caller, id: number): Promise<ConnectorRow> {
  return findConnector(db, id, visibleTo(caller, 'tenant_id'));
}

function findConnector(db: Queryable, id: number, allowed: Sql): Promise<RowWithBreaker> {
  return findOne(
    db,
    text('connector', '连接器'),
    sql`select ${COLUMNS} from zenith_bus.connectors connector where id = ${id} and ${allowed}`,
  );
}
