// One action of a chain, with the frozen input that it runs on.

import { showHostId } from '../api/host-id.ts';
import { type ConnectorRow, readConnectors } from '../connectors/connector.ts';
import { one, type Queryable } from '../db/database.ts';
import { empty, sql } from '../db/sql.ts';
import { instanceEvent } from '../events/schema.ts';
import { parseExact } from '../json/parse.ts';
import type { Chain, FrozenRule } from './chain.ts';
import type { Action } from './schema.ts';
import type { Variables } from './template.ts';

export interface Run {
  chain: Chain;
  ruleIndex: number;
  actionIndex: number;
  action: Action;
  /** The chain's header values, sealed. */
  headers: string | null;
  connector: ConnectorRow | undefined;
  eventId: string;
  eventBody: string;
  instanceId: string;
  initiatorId: string;
  variables: Variables;
}

interface RunRow
  extends Pick<Run, 'ruleIndex' | 'actionIndex' | 'headers' | 'eventId' | 'eventBody' | 'instanceId'>,
    Omit<Chain, 'rules'> {
  rules: string;
  frozenFields: string;
  steps: Variables['steps'];
}

/** With `lock`, the chain stays as it is read until the transaction ends. */
export async function readRun(db: Queryable, jobId: number, lock = empty): Promise<Run> {
  const row = await one<RunRow>(
    db,
    sql`
      select chain.*, run.rule_index, run.action_index, run.updated_fields as frozen_fields, run.steps,
             event.tenant_id, event.event_id, event.instance_id, event.body as event_body
      from zenith_bus.automation_runs run
      join zenith_bus.automation_chains chain using (event_seq)
      join zenith_bus.events event on event.seq = run.event_seq
      where run.job_id = ${jobId} ${lock}`,
  );
  const rules = parseExact(row.rules) as FrozenRule[];
  const { instance } = instanceEvent.parse(parseExact(row.eventBody));
  const action = rules[row.ruleIndex]?.actions[row.actionIndex] as Action;
  const connectorId = (action.type === 'webhook' && action.connectorId) || null;
  const initiatorId = showHostId(instance.initiatorId);
  const system = {
    instanceId: showHostId(row.instanceId),
    title: instance.title,
    status: instance.status,
    initiator: instance.initiatorName ?? initiatorId,
    initiatorId,
  };
  return {
    ...row,
    chain: { ...row, rules },
    action,
    connector: (await readConnectors(db, [connectorId])).get(connectorId ?? 0),
    initiatorId: instance.initiatorId,
    variables: {
      system,
      formData: { ...instance.formData, ...(parseExact(row.frozenFields) as object) },
      steps: row.steps,
    },
  };
}
