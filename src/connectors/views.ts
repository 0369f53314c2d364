import { z } from 'zod';
import { type Caller, NO_TENANT, visibleTo } from '../api/caller.ts';
import { shownTime } from '../api/fields.ts';
import { type Page, type Paging, readPage } from '../api/paging.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { findOne } from '../db/database.ts';
import { contains, empty, equals, type Sql, sql } from '../db/sql.ts';
import { type ConnectorRow, connectorGate } from './connector.ts';
import type { ConnectorView, connectorQuery } from './schema.ts';

const STATS_DAYS = 30;

const COLUMNS = sql`
  connector.*, (
    select case when paused_until is null then 'closed' when paused_until > now() then 'open' else 'halfOpen' end
    from zenith_bus.gates where key = 'connector:' || connector.id
  ) as breaker_state`;

/** A tenant also sees the connectors that the platform shares. */
function usableBy(caller: Caller, named?: string): Sql {
  return sql`(${visibleTo(caller, 'tenant_id', named)} or (tenant_id = ${NO_TENANT} and shared))`;
}

export function listConnectors(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof connectorQuery>,
): Promise<Page<ConnectorView>> {
  const where = [
    usableBy(caller, query.tenantId),
    contains(['name', 'code'], query.keyword),
    equals('type', query.type),
    equals('status', query.status),
  ];
  return readPage(db, { select: COLUMNS, from: sql`zenith_bus.connectors connector`, where }, query);
}

export function getConnector(db: Queryable, caller: Caller, id: number): Promise<ConnectorRow & ConnectorView> {
  return find(db, id, usableBy(caller), empty);
}

export function findOwnConnector(db: Queryable, caller: Caller, id: number): Promise<ConnectorRow> {
  return find(db, id, visibleTo(caller, 'tenant_id'), empty);
}

export function lockOwnConnector(tx: Queryable, caller: Caller, id: number): Promise<ConnectorRow> {
  return find(tx, id, visibleTo(caller, 'tenant_id'), sql`for update`);
}

function find(db: Queryable, id: number, allowed: Sql, lock: Sql): Promise<ConnectorRow & ConnectorView> {
  return findOne(
    db,
    text('connector', '连接器'),
    sql`select ${COLUMNS} from zenith_bus.connectors connector where id = ${id} and ${allowed} ${lock}`,
  );
}

export const invocation = z.object({
  source: z.string(),
  jobId: z.int().nullable(),
  succeeded: z.boolean(),
  requestUrl: z.string().nullable(),
  responseStatus: z.int().nullable(),
  errorMessage: z.string().nullable(),
  durationMs: z.int().nullable(),
  finishedAt: shownTime,
});

export async function listInvocations(
  db: Queryable,
  caller: Caller,
  id: number,
  paging: Paging,
): Promise<Page<z.input<typeof invocation>>> {
  await getConnector(db, caller, id);
  const where = [equals('gate', connectorGate(id)), visibleTo(caller, 'tenant_id')];
  return readPage(db, { from: sql`zenith_bus.connector_invocations`, where, orderBy: sql`finished_at desc` }, paging);
}

export const dailyStats = z.object({
  day: z.string(),
  calls: z.int(),
  failureRate: z.number(),
  p95Ms: z.number().nullable(),
});

export async function readStats(
  db: Queryable,
  caller: Caller,
  id: number,
  zone: string,
): Promise<z.input<typeof dailyStats>[]> {
  await getConnector(db, caller, id);
  return db.query(sql`
    select to_char(finished_at at time zone ${zone}, 'YYYY-MM-DD') as day, count(*) as calls,
           avg((not succeeded)::int)::float8 as failure_rate,
           percentile_cont(0.95) within group (order by duration_ms) as p95_ms
    from zenith_bus.connector_invocations
    where gate = ${connectorGate(id)} and ${visibleTo(caller, 'tenant_id')}
      and finished_at >= date_trunc('day', now(), ${zone}) - ${STATS_DAYS - 1} * interval '1 day'
    group by 1 order by 1 desc`);
}
