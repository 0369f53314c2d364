// Opens and closes incidents. A target has one incident, whatever its mix of failures, dead jobs and backlog, so an
// outage sends one message when it starts and one when it ends.

import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import type { Writable } from '../db/database.ts';
import { join, type Sql, sql } from '../db/sql.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { enqueueMessages, type NewMessage } from '../people/messages.ts';
import { certificateTargets } from './certificates.ts';
import { gateTargets } from './gates.ts';
import type { AlertRule } from './rules.ts';
import { sourceTargets } from './sources.ts';
import { ALERT_JOB_PREFIX, type AlertTiming, type IncidentChange } from './targets.ts';

/** A target belongs to the first kind whose prefix its key has. Gates have no prefix, so they come last. */
const TARGET_KINDS = [certificateTargets, sourceTargets, gateTargets];

export function createAlertLoop(ledger: Ledger, log: Log): Loop {
  const { retryBaseMs } = ledger.settings;
  const intervalMs = Math.min(Math.max(retryBaseMs / 2, 250), 15_000);
  const timing = { intervalMs, failingMs: 3 * retryBaseMs, quietMs: Math.max(10 * retryBaseMs, 8 * intervalMs) };

  return new Loop('Watching for incidents', intervalMs, log, async () => {
    const rules = await ledger.db.query<AlertRule>(sql`select * from zenith_bus.alert_rules where enabled order by id`);
    for (const rule of rules) await ledger.db.transaction((tx) => updateIncidents(tx, rule, timing));
  });
}

async function updateIncidents(tx: Writable, rule: AlertRule, timing: AlertTiming): Promise<void> {
  // The lock lets one process at a time update a rule's incidents, and finds no row once the rule is deleted. `no key
  // update` is the weakest lock that excludes the other processes.
  const locked = await tx.query(
    sql`select id from zenith_bus.alert_rules where id = ${rule.id} for no key update skip locked`,
  );
  if (locked.length === 0) return;

  const messages: NewMessage[] = [];
  for (const change of await tx.query<IncidentChange>(openAndCloseIncidents(rule, timing))) {
    const kind = TARGET_KINDS.find(({ prefix }) => change.target.startsWith(prefix));
    const message = await kind?.buildMessage(tx, rule, change);
    if (!message) continue;
    const idempotencyKey = `${ALERT_JOB_PREFIX}${change.id}:${change.status === 'firing'}`;
    // An alert says how things stand now, so a restore does not put it in doubt.
    const { tenantId, connectorId } = rule;
    messages.push({ tenantId, connectorId, eventSeq: null, idempotencyKey, message, doubt: undefined });
  }
  await enqueueMessages(tx, messages);
}

/** The column `alert_incidents.gate` holds the key of a target of any kind. */
function openAndCloseIncidents(rule: AlertRule, timing: AlertTiming): Sql {
  const troubled = TARGET_KINDS.map((kind) => kind.selectTroubled(rule, timing));
  const endStatuses = TARGET_KINDS.map(
    (kind) => sql`when starts_with(incident.gate, ${kind.prefix}) then ${kind.selectEndStatus(rule, timing)}`,
  );

  // `materialized` has each of the costly parts computed once, although its result is used twice.
  return sql`
    with troubled (target) as materialized (${join(troubled, ' union ')}), opened as (
      insert into zenith_bus.alert_incidents (rule_id, gate)
      select ${rule.id}, target from troubled
      where target not in (select gate from zenith_bus.alert_incidents where rule_id = ${rule.id})
      returning id, gate as target, 'firing' as status
    ), untroubled as materialized (
      select id, case ${join(endStatuses, ' ')} end as status from zenith_bus.alert_incidents incident
      where rule_id = ${rule.id} and incident.gate not in (select target from troubled)
    ), closed as (
      delete from zenith_bus.alert_incidents incident using untroubled
      where incident.id = untroubled.id and status is not null
      returning incident.id, gate as target, status
    )
    select * from opened union all select * from closed`;
}
