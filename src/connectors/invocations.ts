// The calls made through a connector: attempts of jobs, and test calls.

import { z } from 'zod';
import { type Caller, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { shownTime } from '../api/fields.ts';
import { type Page, type Paging, readPage } from '../api/paging.ts';
import type { Queryable } from '../db/database.ts';
import { equals, sql } from '../db/sql.ts';
import { seesQuotes, withoutQuotes } from '../jobs/quotes.ts';
import { connectorGate } from './connector.ts';
import { getConnector } from './views.ts';

const STATS_DAYS = 30;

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
  const listing = { from: sql`zenith_bus.connector_invocations`, where, orderBy: sql`finished_at desc` };
  const page = await readPage<z.input<typeof invocation>>(db, listing, paging);
  return seesQuotes(caller) ? page : { ...page, list: page.list.map(withoutQuotes) };
}

export const dailyStats = z.object({
  day: z.string(),
  calls: z.int(),
  failureRate: z.number(),
  p95Ms: z.number().nullable(),
});
nameSchemas({ Invocation: invocation, DailyStats: dailyStats });

export async function readDailyStats(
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
