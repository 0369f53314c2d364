// Turns trouble into incidents. An incident is one target's, whatever mix of pause, dead jobs and backlog it brings,
// so an outage makes one message and its recovery one more.

import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { one, type Queryable, type Writable } from '../db/database.ts';
import { all, milliseconds, type Sql, sql } from '../db/sql.ts';
import { countJobsAt, IS_IN_THAT_LINE, LINES } from '../jobs/conditions.ts';
import { subscriptionGateSql, subscriptionOfGate, targetName } from '../jobs/gates.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { enqueueMessages, type NewMessage } from '../messages/send.ts';
import { countUnacknowledged, unacknowledgedSince } from '../subscriptions/feed/backlog.ts';
import { CERTIFICATE, certificateMessage, expiringCertificates } from './certificates.ts';
import { alertMessage, type TargetState } from './message.ts';
import { type AlertRule, isOfWatchedTenant } from './rules.ts';

export function alertLoop(ledger: Ledger, log: Log): Loop {
  const { retryBaseMs } = ledger.settings;
  const intervalMs = Math.min(Math.max(retryBaseMs / 2, 250), 15_000);
  // Dead jobs are an incident until none has died for this long: five minutes, by default.
  const quietMs = Math.max(10 * retryBaseMs, 8 * intervalMs);

  return new Loop('Watching for incidents', intervalMs, log, async () => {
    const rules = await ledger.db.query<AlertRule>(sql`select * from zenith_bus.alert_rules where enabled order by id`);
    for (const rule of rules) await ledger.db.transaction((tx) => updateIncidents(tx, rule, quietMs));
  });
}

async function updateIncidents(tx: Writable, rule: AlertRule, quietMs: number): Promise<void> {
  // One worker at a time, and none once the rule is gone.
  const locked = await tx.query(
    sql`select id from zenith_bus.alert_rules where id = ${rule.id} for no key update skip locked`,
  );
  if (locked.length === 0) return;

  const changes = await tx.query<{ id: number; gate: string; firing: boolean }>(sql`
    with troubled as materialized (${troubledGates(rule, quietMs)}), opened as (
      insert into zenith_bus.alert_incidents (rule_id, gate)
      select ${rule.id}, gate from troubled
      where gate not in (select gate from zenith_bus.alert_incidents where rule_id = ${rule.id})
      returning id, gate, true as firing
    ), closed as (
      delete from zenith_bus.alert_incidents
      where rule_id = ${rule.id} and gate not in (select gate from troubled)
        -- Not while its last results were failures, which is only a lull.
        and not exists (
          select from zenith_bus.gates where key = gate and failures > 0 and enabled and failure_threshold is not null)
      returning id, gate, false
    )
    select * from opened union all select * from closed`);

  const messages: NewMessage[] = [];
  for (const { id, gate, firing } of changes) {
    const message = gate.startsWith(CERTIFICATE)
      ? await certificateMessage(tx, rule, { id, gate, firing })
      : alertMessage(rule, id, firing, await readTarget(tx, rule, gate));
    if (!message) continue;
    messages.push({
      tenantId: rule.tenantId,
      eventSeq: null,
      idempotencyKey: `alert:${id}:${firing}`,
      connectorId: rule.connectorId,
      message,
    });
  }
  await enqueueMessages(tx, messages);
}

/** The platform's rules watch every tenant. Alerts' own jobs have no event, and never raise another. */
function watched(rule: AlertRule): Sql {
  return sql`event_seq is not null and ${isOfWatchedTenant(rule)}`;
}

function troubledGates(rule: AlertRule, quietMs: number): Sql {
  const { triggers, backlogAgeSec } = rule;
  return sql`
    select key as gate from zenith_bus.gates join zenith_bus.subscriptions on key = ${subscriptionGateSql(sql`id`)}
    where ${triggers.includes('paused')} and paused_until is not null
      and ${isOfWatchedTenant(rule)}
    union
    select gate from zenith_bus.workflow_jobs
    where ${triggers.includes('dead')} and status = 'dead' and finished_at > now() - ${milliseconds(quietMs)}
      and ${watched(rule)}
    union
    select key from ${LINES} join zenith_bus.gates on key = line.gate collate "C", lateral (
      select from zenith_bus.workflow_jobs
      where ${IS_IN_THAT_LINE}
        and run_at < now() - ${backlogAgeSec} * interval '1 second' and ${watched(rule)}
      order by run_at limit 1
    ) overdue
    where ${triggers.includes('backlog')} and not paused_by_hand
    union
    select key from zenith_bus.subscriptions join zenith_bus.gates on key = ${subscriptionGateSql(sql`id`)}
    where ${triggers.includes('backlog')} and mode = 'pull' and gates.enabled and not paused_by_hand
      and ${unacknowledgedSince(sql`id`)} < now() - ${backlogAgeSec} * interval '1 second'
      and ${isOfWatchedTenant(rule)}
    union
    ${expiringCertificates(rule)}`;
}

function readTarget(tx: Queryable, rule: AlertRule, gate: string): Promise<TargetState> {
  const key = sql`gate.key`;
  const count = (condition: Sql): Sql => countJobsAt(key, all(condition, watched(rule)));
  return one(
    tx,
    sql`
      select key as target, coalesce(${targetName(key)}, key) as name, paused_until is not null as paused,
             ${count(sql`status = 'dead'`)} as dead, (
        select count(*) from ${LINES}, lateral (
          select from zenith_bus.workflow_jobs where ${IS_IN_THAT_LINE} and ${watched(rule)} offset 0) jobs
        where line.gate = ${gate}) + ${countUnacknowledged(sql`${subscriptionOfGate(gate)}`)} as backlog
      from zenith_bus.gates gate where key = ${gate}`,
  );
}
