// What is dead, waiting or paused at each target, for the metrics. A target is named by its code, which outlasts a
// change of name and is the same in every installation of one configuration file.
import type { Queryable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { raw, type Sql, sql } from '../db/sql.ts';
import { IS_DEAD } from '../jobs/conditions.ts';
import { subscriptionGateSql } from '../jobs/gates.ts';
import { unacknowledgedSince } from '../subscriptions/feed/store.ts';

/** Each is five series, in every process's scrape. */
const MAX_TARGETS = 1_000;

export interface Target {
  tenant: string;
  kind: string;
  code: string;
  dead: number;
  waiting: number;
  oldestSec: number;
  paused: boolean;
  pausedByHand: boolean;
}

/** These count the targets past the limit too. */
interface Totals {
  omitted: number;
  waitingJobs: number;
  deadJobs: number;
}

/** The id in a gate's key, such as 7 in `subscription:7`. Only for the kinds that have one. */
const ID = sql`split_part(gate, ':', 2)::bigint`;
const codeIn = (table: string): Sql =>
  sql`coalesce((select code from zenith_bus.${raw(table)} where id = ${ID}), '#' || ${ID})`;

/** Rows of `tenant, gate, dead, jobs, unread, since`, to be added up. */
const PARTS = sql`
  select tenant, at_gate collate "C", 0, jobs, 0, since from ${fn('count_waiting_by_gate')}()
  union all
  select tenant_id, gate, count(*), 0, 0, null from zenith_bus.job_queue job where ${IS_DEAD} group by 1, 2
  union all
  -- A subscription may be paused, or have an unread feed, without any job.
  select tenant_id, ${subscriptionGateSql(sql`id`)}, 0, 0, coalesce(last - acknowledged, 0),
    case when last > acknowledged then ${unacknowledgedSince(sql`id`)} end
  from zenith_bus.subscriptions left join zenith_bus.feeds on subscription_id = id where enabled and deleted_at is null`;

/** The `kind` and the `code` of a `gate`. Gates that agree in both, such as those of a rule's actions, are one target. */
const KIND_AND_CODE = sql`case split_part(gate, ':', 1)
  when 'subscription' then array['subscription', ${codeIn('subscriptions')}]
  when 'automation' then array['automation', ${codeIn('automations')}]
  when 'messages' then array['connector', ${codeIn('connectors')}]
  when 'chat-updates' then array['connector', ${codeIn('connectors')}]
  when 'source' then array['source', ${codeIn('sources')}]
  when 'host' then array['host', split_part(gate, ':', 2)]
  when 'decisions' then array['host', 'actOnTask']
  when 'bridge' then array['bridge', substr(gate, length('bridge:') + 1)]
  else array['internal', gate] end`;

const WORST_FIRST = sql`dead > 0 desc, paused and not paused_by_hand desc, paused_by_hand, oldest_sec desc, kind, code`;

/** Tenants take turns for the places, each with its worst target first. */
const TARGETS = sql`
  with by_gate as (
    select tenant, gate, sum(dead) as dead, sum(jobs) as jobs, sum(unread) as unread, min(since) as since
    from (${PARTS}) part (tenant, gate, dead, jobs, unread, since) group by tenant, gate
  ), named as materialized (
    select by_gate.*, ${KIND_AND_CODE} as name, by_hand, by_failures
    from by_gate left join zenith_bus.gates own on own.key = gate left join zenith_bus.gates parent on parent.key = own.parent, lateral (
      select (own.paused_by_hand or parent.paused_by_hand) is true as by_hand,
        coalesce(own.paused_until, parent.paused_until) is not null as by_failures) pause
    where dead > 0 or jobs > 0 or unread > 0 or by_hand or by_failures
  ), targets as (
    select tenant, name[1] as kind, name[2] as code, sum(dead)::bigint as dead, sum(jobs) as jobs, sum(jobs + unread)::bigint as waiting,
      greatest(0, extract(epoch from now() - min(since)))::float8 as oldest_sec,
      bool_or(by_hand or by_failures) as paused, bool_or(by_hand) as paused_by_hand
    from named group by tenant, name
  )
  select tenant, kind, code, dead, waiting, oldest_sec, paused, paused_by_hand,
    greatest(0, count(*) over () - ${MAX_TARGETS}) as omitted,
    (sum(jobs) over ())::bigint as waiting_jobs, (sum(dead) over ())::bigint as dead_jobs
  from targets order by row_number() over (partition by tenant order by ${WORST_FIRST}), ${WORST_FIRST}, tenant
  limit ${MAX_TARGETS}`;

export async function readTargets(db: Queryable): Promise<Totals & { targets: Target[] }> {
  const targets = await db.query<Target & Totals>(TARGETS);
  const { omitted = 0, waitingJobs = 0, deadJobs = 0 } = targets[0] ?? {};
  return { targets, omitted, waitingJobs, deadJobs };
}
