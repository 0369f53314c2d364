// Gates as targets of alerts: which are in trouble, and how their trouble has ended. Only a gate that has jobs of its
// own is a target, so a connector's trouble shows at the gates behind it.
import { NO_TENANT } from '../api/caller.ts';
import { connectorGate, connectorGateSql } from '../connectors/connector.ts';
import { one, type Queryable } from '../db/database.ts';
import { all, milliseconds, type Sql, sql } from '../db/sql.ts';
import { KEEPS_FAILING } from '../jobs/breaker.ts';
import { BACKLOGS, countJobsAt, IS_DEAD, IS_IN_THAT_BACKLOG } from '../jobs/conditions.ts';
import { subscriptionGateSql, subscriptionOfGate, targetName } from '../jobs/gates.ts';
import { countUnacknowledged, unacknowledgedSince } from '../subscriptions/feed/store.ts';
import { buildGateMessage, type GateState } from './gate-message.ts';
import { type AlertRule, belongsToWatchedTenant } from './rules.ts';
import { ALERT_JOB_PREFIX, type AlertTiming, type TargetKind } from './targets.ts';

export const gateTargets: TargetKind = {
  // A target's key is the gate's own key.
  prefix: '',
  selectTroubled: selectTroubledGates,
  selectEndStatus: (rule, timing) =>
    sql`(select ${selectGateEndStatus(rule, timing)} from zenith_bus.gates gate where key = incident.gate)`,
  buildMessage: async (db, rule, change) =>
    buildGateMessage(rule, change, await readGateState(db, rule, change.target)),
};

/** A condition on a job. The jobs that send alerts are left out, so that a failed alert never raises another. */
function isWatched(rule: AlertRule): Sql {
  return sql`not starts_with(idempotency_key, ${ALERT_JOB_PREFIX}) and ${belongsToWatchedTenant(rule)}`;
}

// The SQL fragments below expect a row called `gate`.

const CONNECTOR_IS_PAUSED = sql`exists (select from zenith_bus.gates where key = gate.parent and paused_until is not null)`;
const CONNECTOR_IS_DISABLED = sql`exists (select from zenith_bus.gates where key = gate.parent and paused_by_hand)`;

/** The id in a gate's key, such as 7 in `subscription:7`. Null for a gate of another kind. */
const idInKey = (kind: string): Sql => sql`substring(gate.key from ${`^${kind}:(\\d+)`})::bigint`;
const SUBSCRIPTION = sql`from zenith_bus.subscriptions where id = ${idInKey('subscription')}`;

/**
 * `disabled` or `deleted` if a person has done that to the target, and otherwise null. A gate of messages loses its
 * parent when its connector is deleted.
 */
const REMOVED_STATUS = sql`case
  when not gate.enabled then (select case when deleted_at is null then 'disabled' else 'deleted' end ${SUBSCRIPTION})
  when ${idInKey('automation')} is not null then
    nullif(coalesce((select status from zenith_bus.automations where id = ${idInKey('automation')}), 'deleted'), 'enabled')
  when ${idInKey('(?:messages|chat-updates)')} is not null and gate.parent is null then 'deleted'
  end`;

/** For a gate that is no longer in trouble. Null until a job has succeeded, because a quiet spell is not a recovery. */
function selectGateEndStatus(rule: AlertRule, { intervalMs }: AlertTiming): Sql {
  // The success may have come just before the incident was opened, so allow two checks and a second.
  const justBefore = sql`incident.opened_at - ${milliseconds(2 * intervalMs + 1_000)}`;
  // The limit bounds the search. `<>` names the partial index of gates, which dispatch is not in.
  const ifOwnJobSucceeded = (isAtGate: Sql): Sql => sql`(
    select 'recovered' from (
      select status, finished_at from zenith_bus.workflow_jobs where ${isAtGate} and ${belongsToWatchedTenant(rule)} order by id desc limit 100) latest
    having max(finished_at) filter (where status = 'success') > greatest(${justBefore}, max(finished_at) filter (where status = 'dead')))`;
  const isShared = sql`${rule.tenantId !== NO_TENANT} and ${idInKey('(?:subscription|automation)')} is null`;
  return sql`coalesce(${REMOVED_STATUS}, case
    when ${CONNECTOR_IS_DISABLED} then 'disabled'
    -- Dispatch keeps no count on its gate, and the count of a gate that tenants share has the others' successes too.
    when gate.key = 'event_dispatch' then ${ifOwnJobSucceeded(sql`gate = 'event_dispatch'`)}
    when ${isShared} then ${ifOwnJobSucceeded(sql`gate = gate.key and gate <> 'event_dispatch'`)}
    when gate.failing_since is null and gate.last_success_at > ${justBefore} then 'recovered'
    when gate.is_replaced then 'deleted'
    when gate.failing_since is not null then null
    -- A feed recovers when its consumer reads it, and no job records that.
    when not gate.paused_by_hand and (select mode = 'pull' ${SUBSCRIPTION}) then 'recovered'
    end)`;
}

function selectTroubledGates(rule: AlertRule, { failingMs, quietMs }: AlertTiming): Sql {
  const { triggers, backlogAgeSec } = rule;
  const isFailing = sql`(
    gate.paused_until is not null or (${KEEPS_FAILING} and gate.failing_since < now() - ${milliseconds(failingMs)}))`;
  const isOld = (time: Sql): Sql => sql`${time} < now() - ${backlogAgeSec} * interval '1 second'`;
  // Gates with a waiting job that meets the condition. `order by run_at limit 1` reads the index of due jobs in order
  // and stops at the first match. `collate "C"` is that of the gates' primary key.
  const gatesWithJob = (condition: Sql): Sql => sql`
    ${BACKLOGS} join zenith_bus.gates gate on key = backlog.gate collate "C", lateral (
      select from zenith_bus.job_queue job where ${IS_IN_THAT_BACKLOG} and ${condition} and ${isWatched(rule)}
      order by run_at limit 1) job`;
  const subscriptions = sql`zenith_bus.subscriptions join zenith_bus.gates gate on key = ${subscriptionGateSql(sql`id`)}`;

  const failing = sql`
    select key from ${subscriptions} where ${isFailing} and ${belongsToWatchedTenant(rule)}
    union
    select key from ${gatesWithJob(sql`(${isFailing} or ${CONNECTOR_IS_PAUSED})`)}
    union
    -- This finds a breaker that has just opened, even if all the jobs that opened it are dead. The rule's own connector
    -- is left out, because an alert about it could not be sent.
    select gate.key from zenith_bus.gates connector
    join zenith_bus.connectors on connector.key = ${connectorGateSql(sql`id`)}
    join zenith_bus.gates gate on gate.parent = connector.key
    where connector.paused_until > now() - ${milliseconds(quietMs)} and gate.failures > 0
      and connector.key <> ${connectorGate(rule.connectorId)} and ${belongsToWatchedTenant(rule)}`;
  const dead = sql`
    select gate from zenith_bus.job_queue job
    where ${IS_DEAD} and finished_at > now() - ${milliseconds(quietMs)} and ${isWatched(rule)}`;
  const behind = sql`
    select key from ${gatesWithJob(isOld(sql`run_at`))} where not paused_by_hand
    union
    select key from ${subscriptions}
    where mode = 'pull' and not paused_by_hand and ${isOld(unacknowledgedSince(sql`id`))} and ${belongsToWatchedTenant(rule)}`;

  // Jobs that wait for a disabled connector still count as a backlog. `limit 1` keeps the lateral subquery a look-up by
  // key, instead of a join that reads every gate.
  return sql`
    select key as gate from (
      select key, false as is_behind from (${failing}) failing where ${triggers.includes('paused')}
      union select gate, false from (${dead}) dead where ${triggers.includes('dead')}
      union select key, true from (${behind}) behind where ${triggers.includes('backlog')}
    ) troubled (troubled_key, is_behind), lateral (select * from zenith_bus.gates where key = troubled_key limit 1) gate
    where ${REMOVED_STATUS} is null and (is_behind or not ${CONNECTOR_IS_DISABLED})`;
}

function readGateState(db: Queryable, rule: AlertRule, gate: string): Promise<GateState> {
  const key = sql`gate.key`;
  const deadJobs = countJobsAt(key, all(IS_DEAD, isWatched(rule)));
  // `offset 0` keeps the subquery from being flattened, so each backlog is read through the index of due jobs.
  const waitingJobs = sql`(
    select count(*) from ${BACKLOGS}, lateral (
      select from zenith_bus.job_queue job where ${IS_IN_THAT_BACKLOG} and ${isWatched(rule)} offset 0) jobs
    where backlog.gate = ${gate})`;
  return one(
    db,
    sql`
      select key as target, coalesce(${targetName(key)}, key) as name, ${KEEPS_FAILING} as failing, is_replaced,
        paused_until is not null or ${CONNECTOR_IS_PAUSED} as paused,
        (select name from zenith_bus.gates where key = gate.parent) as connector, ${deadJobs} as dead,
        ${waitingJobs} + ${countUnacknowledged(sql`${subscriptionOfGate(gate)}`)} as backlog
      from zenith_bus.gates gate where key = ${gate}`,
  );
}
