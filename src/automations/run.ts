// One action of a chain, with the frozen input that it runs on.

import { LARGE_BYTES } from '../base/event-loop.ts';
import { PARSED_PER_BYTE } from '../base/memory.ts';
import { type ConnectorRow, readConnectors } from '../connectors/connector.ts';
import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { WorkflowEvent } from '../events/schema.ts';
import { parseExact } from '../json/parse.ts';
import { parsedBytesOf } from '../json/plain.ts';
import { MAX_RENDERED_BYTES } from '../templates/rendering.ts';
import { type Variables, variablesOf } from '../templates/variables.ts';
import type { Chain, FrozenRule } from './chain.ts';
import type { Action } from './schema.ts';

/** One action's place in its chain. */
export interface Step {
  chain: Chain;
  ruleIndex: number;
  actionIndex: number;
  action: Action;
}

export interface Run extends Step {
  /** The chain's header values and URLs, sealed. */
  headers: string | null;
  urls: string | null;
  connector: ConnectorRow | undefined;
  eventBody: string;
  /** The size of what earlier actions have written to the form. */
  updatedBytes: number;
  /** About what all this takes in memory, apart from the form. */
  keptBytes: number;
  instanceId: string;
  initiatorId: string;
  /** For the host port. */
  published: Record<'tenantId' | 'instanceId' | 'initiatorId', unknown>;
  variables: Variables;
  zone: string;
}

type StepRow = Omit<Chain, 'rules'> & Pick<Step, 'ruleIndex' | 'actionIndex'> & { rules: string };
type RunRow = StepRow &
  Pick<Run, 'headers' | 'urls' | 'eventBody' | 'instanceId'> & { frozenFields: string; steps: Variables['steps'] };

const STEP_COLUMNS = sql`
  chain.event_seq, chain.rules, run.rule_index, run.action_index, event.tenant_id, event.event_id, event.same_keys_before`;
const TABLES = sql`
  zenith_bus.automation_runs run
  join zenith_bus.automation_chains chain using (event_seq)
  join zenith_bus.events event on event.seq = run.event_seq`;

/** By job, the most memory that running it can take: its input once parsed, and all that its templates could render. */
export async function measureRuns(db: Queryable, jobIds: number[]): Promise<Map<number, number>> {
  const rows = await db.query<{
    jobId: number;
    input: number;
    rules: number;
    references: number;
    hasRows: boolean;
  }>(sql`
    select job_id, octet_length(event.body) + octet_length(run.updated_fields) as input, octet_length(rules) as rules,
      regexp_count(rules, '[{][{]') as references, strpos(rules, '$each') > 0 as has_rows
    from ${TABLES} where job_id = any (${jobIds})`);
  return new Map(
    rows.map(({ jobId, input, rules, references, hasRows }) => [
      jobId,
      PARSED_PER_BYTE * (input + rules) + 2 * Math.min(hasRows ? Infinity : references * input, MAX_RENDERED_BYTES),
    ]),
  );
}

/** The chain stays as it is read until the transaction ends. */
export async function lockStep(tx: Queryable, jobId: number): Promise<Step> {
  return stepOf(await one(tx, sql`select ${STEP_COLUMNS} from ${TABLES} where job_id = ${jobId} for update of chain`));
}

function stepOf({ ruleIndex, actionIndex, eventSeq, tenantId, eventId, sameKeysBefore, ...row }: StepRow): Step {
  const rules = parseExact(row.rules) as FrozenRule[];
  const action = rules[ruleIndex]?.actions[actionIndex] as Action;
  return { ruleIndex, actionIndex, action, chain: { eventSeq, tenantId, eventId, sameKeysBefore, rules } };
}

/** `beforeLargeParse` is for a caller that can wait for its turn on the processor. */
export async function readRun(db: Queryable, jobId: number, beforeLargeParse?: () => Promise<unknown>): Promise<Run> {
  const row = await one<RunRow>(
    db,
    sql`
      select ${STEP_COLUMNS}, chain.headers, chain.urls, run.updated_fields as frozen_fields, run.steps, event.instance_id,
        event.body as event_body
      from ${TABLES} where job_id = ${jobId}`,
  );
  const step = stepOf(row);
  const connectorId = (step.action.type === 'webhook' && step.action.connectorId) || null;
  const connector = (await readConnectors(db, [connectorId])).get(connectorId ?? 0);

  const { headers, urls, eventBody, instanceId, frozenFields, steps } = row;
  if (eventBody.length + frozenFields.length + row.rules.length > LARGE_BYTES) await beforeLargeParse?.();
  const written = parseExact(eventBody) as WorkflowEvent<'instance.approved'>;
  const { instance } = written;
  const variables = variablesOf({ ...step.chain, instanceId }, written, instance);
  return {
    ...step,
    zone: step.chain.rules[step.ruleIndex]?.zone ?? 'UTC',
    headers,
    urls,
    connector,
    eventBody,
    keptBytes: 2 * eventBody.length + parsedBytesOf(row.rules),
    updatedBytes: Buffer.byteLength(frozenFields),
    instanceId,
    initiatorId: String(variables.system.initiatorId),
    published: {
      tenantId: written.tenantId,
      instanceId: written.instanceId,
      initiatorId: written.instance.initiatorId,
    },
    variables: { ...variables, formData: { ...instance.formData, ...(parseExact(frozenFields) as object) }, steps },
  };
}
