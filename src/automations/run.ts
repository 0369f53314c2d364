// Reads a run: one action of a chain, with its frozen input.

import { findVersionsAt, readVersion, type VersionAtEvent } from '../approvals/instances.ts';
import { LARGE_BYTES } from '../base/event-loop.ts';
import { PARSED_PER_BYTE } from '../base/memory.ts';
import { type ConnectorRow, readConnectors } from '../connectors/connector.ts';
import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { WorkflowEvent } from '../events/schema.ts';
import { estimateParsedBytes } from '../json/fast-parse.ts';
import { parseExact } from '../json/parse.ts';
import { MAX_RENDERED_BYTES } from '../templates/rendering.ts';
import { buildVariables, type Variables } from '../templates/variables.ts';
import type { Chain, FrozenRule } from './chain.ts';
import type { Action } from './schema.ts';

export interface ChainPosition {
  chain: Chain;
  ruleIndex: number;
  actionIndex: number;
  action: Action;
}

export interface Run extends ChainPosition {
  /** The chain's header values and URLs, sealed. */
  headers: string | null;
  urls: string | null;
  connector: ConnectorRow | undefined;
  eventBody: string;
  /** The size of the form fields that earlier actions have updated. */
  updatedBytes: number;
  /** An estimate of the memory that the run holds once its parsed form is dropped. */
  keptBytes: number;
  instanceId: string;
  initiatorId: string;
  /** These ids as the event had them, since the host expects them back in the same JSON type. */
  published: Record<'tenantId' | 'instanceId' | 'initiatorId', unknown>;
  version: VersionAtEvent | undefined;
  variables: Variables;
  zone: string;
}

type PositionRow = Omit<Chain, 'rules'> & Pick<ChainPosition, 'ruleIndex' | 'actionIndex'> & { rules: string };
type RunRow = PositionRow &
  Pick<Run, 'headers' | 'urls' | 'eventBody' | 'instanceId'> & { frozenFields: string; steps: Variables['steps'] };

const POSITION_COLUMNS = sql`
  chain.event_seq, chain.rules, run.rule_index, run.action_index, event.tenant_id, event.event_id, event.source_id,
  event.same_keys_before`;
const TABLES = sql`
  zenith_bus.automation_runs run
  join zenith_bus.automation_chains chain using (event_seq)
  join zenith_bus.events event on event.seq = run.event_seq`;

/**
 * Returns, by job id, the most memory that a run can take: its parsed input, and all that its templates could render.
 * Each `{{` may expand to the whole input, and `$each` repeats its content, so only the rendering limit bounds it.
 */
export async function measureRuns(db: Queryable, jobIds: number[]): Promise<Map<number, number>> {
  const rows = await db.query<{
    jobId: number;
    input: number;
    rules: number;
    references: number;
    hasRows: boolean;
  }>(sql`
    select job_id, octet_length(event.body) + octet_length(run.updated_fields) + coalesce((
        select bytes from zenith_bus.instances where (instance_id, tenant_id) = (event.instance_id, event.tenant_id)
          and bytes > octet_length(event.body)), 0) as input, octet_length(rules) as rules,
      regexp_count(rules, '[{][{]') as references, strpos(rules, '$each') > 0 as has_rows
    from ${TABLES} where job_id = any (${jobIds})`);
  return new Map(
    rows.map(({ jobId, input, rules, references, hasRows }) => [
      jobId,
      PARSED_PER_BYTE * (input + rules) + 2 * Math.min(hasRows ? Infinity : references * input, MAX_RENDERED_BYTES),
    ]),
  );
}

/**
 * Locks the chain until the transaction ends, so that two actions that settle at once do not lose each other's updated
 * fields.
 */
export async function lockChainPosition(tx: Queryable, jobId: number): Promise<ChainPosition> {
  return parsePosition(
    await one(tx, sql`select ${POSITION_COLUMNS} from ${TABLES} where job_id = ${jobId} for update of chain`),
  );
}

function parsePosition({
  ruleIndex,
  actionIndex,
  eventSeq,
  tenantId,
  eventId,
  sourceId,
  sameKeysBefore,
  ...row
}: PositionRow): ChainPosition {
  const rules = parseExact(row.rules) as FrozenRule[];
  const action = rules[ruleIndex]?.actions[actionIndex] as Action;
  return { ruleIndex, actionIndex, action, chain: { eventSeq, tenantId, eventId, sourceId, sameKeysBefore, rules } };
}

/** `beforeLargeParse` is awaited before a large input is parsed, so that the caller can yield to the event loop. */
export async function readRun(db: Queryable, jobId: number, beforeLargeParse?: () => Promise<unknown>): Promise<Run> {
  const row = await one<RunRow>(
    db,
    sql`
      select ${POSITION_COLUMNS}, chain.headers, chain.urls, run.updated_fields as frozen_fields, run.steps, event.instance_id,
        event.body as event_body
      from ${TABLES} where job_id = ${jobId}`,
  );
  const position = parsePosition(row);
  const connectorId = (position.action.type === 'webhook' && position.action.connectorId) || null;
  const connector = (await readConnectors(db, [connectorId])).get(connectorId ?? 0);

  const { headers, urls, eventBody, instanceId, frozenFields, steps } = row;
  if (eventBody.length + frozenFields.length + row.rules.length > LARGE_BYTES) await beforeLargeParse?.();
  const event = parseExact(eventBody) as WorkflowEvent<'instance.approved'>;
  const version = (await findVersionsAt(db, [{ ...row, seq: row.eventSeq }])).get(row.eventSeq);
  const instance = (version && (await readVersion(db, version, row.eventSeq))) ?? event.instance;
  const variables = buildVariables({ ...position.chain, instanceId }, event, instance);
  return {
    ...position,
    zone: position.chain.rules[position.ruleIndex]?.zone ?? 'UTC',
    headers,
    urls,
    connector,
    eventBody,
    keptBytes: 2 * eventBody.length + estimateParsedBytes(row.rules),
    updatedBytes: Buffer.byteLength(frozenFields),
    instanceId,
    initiatorId: String(variables.system.initiatorId),
    published: {
      tenantId: event.tenantId,
      instanceId: event.instanceId,
      initiatorId: event.instance.initiatorId,
    },
    version,
    variables: { ...variables, formData: { ...variables.formData, ...(parseExact(frozenFields) as object) }, steps },
  };
}
