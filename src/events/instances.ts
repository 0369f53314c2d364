// The bus's copy of instances.

import { indexBy } from '../base/collections.ts';
import { countCpuTime } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import { replacing, type Sql, sql, toJson, valuesOfEach } from '../db/sql.ts';
import { hashJsonValue } from '../json/canonical.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { causingComment, ownComment, withRejection } from './comments.ts';
import { definitionKey, recordDefinitions } from './definitions.ts';
import {
  type EventWithInstance,
  type InstanceKey,
  instanceKey,
  isNewer,
  type OpenedEvent,
  type Version,
  versionOf,
} from './dispatched.ts';
import { FIRST_ROUND, isOutdated, isResubmission, type Rounds } from './rounds.ts';
import { type CheckedInstance, instanceSchema } from './schema.ts';
import { resultOf } from './types.ts';

export interface InstanceCopy extends InstanceKey, Version, Rounds {
  definitionId: string | null;
  firstSeq: number;
  title: string;
  status: string;
  ended: boolean;
  serialNo: string | null;
  bizId: string | null;
  data: string;
  /** The hash of the latest form data. An event that leaves the form out does not change it. */
  formHash: string | null;
  rejectionComment: string | null;
  hasSnapshot: boolean;
  settings: string;
  listeners: string | null;
}

/** Longer business numbers are indexed by their start. */
const INDEXED_LENGTH = 256;

export async function readInstances(db: Queryable, keys: InstanceKey[]): Promise<Map<string, InstanceCopy>> {
  const rows = await db.query<InstanceCopy>(sql`
    select copy.* from unnest(${keys.map((key) => key.instanceId)}::text[], ${keys.map((key) => key.tenantId)}::text[])
      as wanted (instance_id, tenant_id),
    lateral (
      select * from zenith_bus.instances where instance_id = wanted.instance_id and tenant_id = wanted.tenant_id limit 1
    ) copy`);
  return indexBy(rows, instanceKey);
}

export function parseInstance(json: string): CheckedInstance {
  return instanceSchema.parse(parseExact(json));
}

/** The instance as the host wrote it, without the snapshot, which is large and kept apart. */
function instanceJsonOf(instance: unknown): string {
  return stringifyExact({ ...(instance as object), definitionSnapshot: undefined });
}

/** Applies events, in order, to the copies of their instances, and gives each event with its instance. */
export async function applyToInstances(
  tx: Queryable,
  cipher: Cipher,
  events: OpenedEvent[],
): Promise<EventWithInstance[]> {
  const copies = await readInstances(tx, [...indexBy(events, instanceKey).values()]);
  const stored = await readDefinitionSettings(
    tx,
    events.filter((event) => !copies.has(instanceKey(event))),
  );

  const changed = new Map<string, InstanceCopy>();
  // Many small events can share one large copy.
  const cache = new Map<string, unknown>();
  function parsed<Value>(stored: string, parse: (stored: string) => Value): Value {
    if (!cache.has(stored)) cache.set(stored, parse(stored));
    return cache.get(stored) as Value;
  }

  const apply = (event: OpenedEvent): EventWithInstance => {
    const key = instanceKey(event);
    const known = copies.get(key);
    const merged = mergeIntoCopy(cipher, known, event, stored.get(definitionKey(event)));
    if (!merged)
      return {
        instance: undefined,
        settings: {},
        outdated: false,
        tiesWithReturn: false,
        roundSeq: 0,
        formHash: null,
        formChanged: false,
        comment: ownComment(event),
        ...event,
      };
    const copy = withRejection(withRounds(merged, event), event);
    if (copy !== known) changed.set(key, copy);
    copies.set(key, copy);

    // A late task event gets the copy and not its own instance, so that its card shows the current form.
    const isLateTask = 'task' in event.event && copy.asOfSeq !== event.seq;
    const openListeners = (sealed: string): OpenedEvent['listeners'] =>
      cipher.openJson(sealed, aadFor('instances.listeners', key));
    return {
      instance: (!isLateTask && event.event.instance) || parsed(copy.data, parseInstance),
      settings: parsed(copy.settings, JSON.parse),
      // An operator's retry can bring an event after later ones. Then even a time that the bus supplied shows it is late.
      outdated: isOutdated(copy, event.seq < copy.asOfSeq ? { ...event, timeSupplied: false } : event),
      tiesWithReturn: copy.stoppedBy === 'returned' && copy.stoppedAt?.getTime() === event.occurredAt.getTime(),
      roundSeq: copy.resumedSeq,
      formHash: copy.formHash,
      formChanged: known !== undefined && copy.formHash !== known.formHash,
      comment: ownComment(event) ?? causingComment(event, merged),
      ...event,
      listeners: event.listeners ?? (copy.listeners ? parsed(copy.listeners, openListeners) : undefined),
    };
  };
  const applied = countCpuTime(() => events.map(apply));
  if (changed.size > 0) await writeInstances(tx, [...changed.values()]);
  return applied;
}

type Position = InstanceKey & { seq: number };

/** An instance as the host wrote it, and the event that it came with. */
export interface LatestInstance extends Version {
  written: unknown;
}

/**
 * By key, the newest that the bus had of each instance before the first of its events here. Earlier events may not have
 * reached the copy yet, so it also reads the newest of those that carries its instance.
 */
export async function readLatestInstances(db: Queryable, events: Position[]): Promise<Map<string, LatestInstance>> {
  const rows = await readLatest<Version & { key: string; json: string; isEvent: boolean }>(db, events, sql`latest.*`);
  return new Map(
    rows.map(({ key, json, isEvent, ...version }) => {
      const value = parseExact(json) as { instance?: unknown };
      return [key, { ...version, written: isEvent ? value.instance : value }];
    }),
  );
}

/** The keys for which `readLatestInstances` would find an instance. */
export async function findKnownInstances(db: Queryable, events: Position[]): Promise<Set<string>> {
  return new Set((await readLatest<{ key: string }>(db, events, sql`as_of`)).map((row) => row.key));
}

async function readLatest<Row>(db: Queryable, events: Position[], columns: Sql): Promise<Row[]> {
  if (events.length === 0) return [];
  const firsts = [...indexBy(events.toReversed(), instanceKey)];
  const wanted = firsts.map(([key, { tenantId, instanceId, seq }]) => ({ key, tenantId, instanceId, before: seq }));
  return db.query(sql`
    select key, ${columns}
    from json_to_recordset(${toJson(wanted)}) as wanted (key text, "tenantId" text, "instanceId" text, before bigint),
    lateral (
      select as_of, as_of_seq, data as json, false as is_event from zenith_bus.instances
      where instance_id = "instanceId" and tenant_id = "tenantId"
      union all
      select event.* from (
          -- Dispatch goes in order, so the unfinished events ahead of this one are few, and come first.
          -- "between" keeps the planner on the index of order keys, as in jobs/order.sql.
          select event_seq from zenith_bus.workflow_jobs
          where order_key between 'dispatch ' || key and 'dispatch ' || key and status in ('pending', 'running', 'retrying')
          order by order_key, id limit 5000
        ) ahead,
          lateral (select occurred_at, seq, body, true from zenith_bus.events where seq = event_seq and has_instance limit 1) event
        where event_seq < before
      order by as_of desc, as_of_seq desc limit 1
    ) latest`);
}

function mergeIntoCopy(
  cipher: Cipher,
  known: InstanceCopy | undefined,
  event: OpenedEvent,
  definitionSettings = '{}',
): InstanceCopy | undefined {
  const { instance } = event.event;
  if (!instance) return known;
  const ownSettings = instance.definitionSnapshot?.flowData?.settings;
  const snapshot = instance.definitionSnapshot && {
    hasSnapshot: true,
    settings: ownSettings ? JSON.stringify(ownSettings) : (known?.settings ?? definitionSettings),
    listeners: event.listeners
      ? cipher.sealJson(event.listeners, aadFor('instances.listeners', instanceKey(event)))
      : null,
  };
  // An older event changes no state, but may bring the snapshot that the copy lacks.
  const version = versionOf(event, known);
  if (known && !isNewer(version, known)) return snapshot && !known.hasSnapshot ? { ...known, ...snapshot } : known;

  const { hasSnapshot = false, settings = definitionSettings, listeners = null } = snapshot ?? known ?? {};
  const { stoppedBy, stoppedAt, resumedAt, resumedSeq } = known ?? FIRST_ROUND;

  return {
    tenantId: event.tenantId,
    instanceId: event.instanceId,
    definitionId: event.definitionId,
    firstSeq: known?.firstSeq ?? event.seq,
    asOf: version.asOf,
    asOfSeq: event.seq,
    stoppedBy,
    stoppedAt,
    resumedAt,
    resumedSeq,
    rejectionComment: known?.rejectionComment ?? null,
    hasSnapshot,
    settings,
    listeners,
    data: instanceJsonOf(event.writtenInstance),
    formHash: instance.formData ? hashJsonValue(instance.formData) : (known?.formHash ?? null),
    title: instance.title,
    status: instance.status,
    ended: endsInstance(event) ?? known?.ended ?? false,
    serialNo: instance.serialNo?.slice(0, INDEXED_LENGTH) ?? null,
    bizId: instance.bizId?.slice(0, INDEXED_LENGTH) ?? null,
  };
}

function withRounds(copy: InstanceCopy, event: OpenedEvent): InstanceCopy {
  const result = resultOf(event);
  if (result && copy.asOfSeq === event.seq)
    return { ...copy, stoppedBy: result, stoppedAt: copy.asOf, resumedAt: null };
  const { type, occurredAt, timeSupplied } = event;
  const isCc = 'task' in event.event && event.event.task.nodeType === 'ccNode';
  if (
    !isResubmission(copy, { type, occurredAt, timeSupplied, isCc }) ||
    event.seq < Math.max(copy.resumedSeq, copy.asOfSeq)
  )
    return copy;
  return { ...copy, ended: false, resumedAt: occurredAt, resumedSeq: event.seq };
}

/** Decided by the event's type, since hosts name their statuses as they like. Undefined for a node or task event. */
function endsInstance({ type }: OpenedEvent): boolean | undefined {
  return type.startsWith('instance.') ? type !== 'instance.created' && type !== 'instance.returned' : undefined;
}

async function readDefinitionSettings(tx: Queryable, firstSeen: OpenedEvent[]): Promise<Map<string, string>> {
  if (firstSeen.length === 0) return new Map();
  // One event for each definition, and if there is a choice, one that names it.
  const named = firstSeen.filter(({ event }) => event.instance?.definitionName);
  const seen = [...indexBy([...firstSeen, ...named], definitionKey).values()].map(
    ({ tenantId, definitionId, event }) => ({
      tenantId,
      definitionId,
      name: event.instance?.definitionName ?? null,
    }),
  );
  return new Map((await recordDefinitions(tx, seen)).map((row) => [definitionKey(row), JSON.stringify(row.settings)]));
}

const STATE_TYPES = {
  definitionId: 'text',
  stoppedBy: 'text',
  stoppedAt: 'timestamptz',
  resumedAt: 'timestamptz',
  resumedSeq: 'bigint',
  formHash: 'text',
  rejectionComment: 'text',
  asOf: 'timestamptz',
  asOfSeq: 'bigint',
  title: 'text',
  status: 'text',
  ended: 'boolean',
  serialNo: 'text',
  bizId: 'text',
  hasSnapshot: 'boolean',
  settings: 'text',
  listeners: 'text',
};

async function writeInstances(tx: Queryable, copies: InstanceCopy[]): Promise<void> {
  const rows = valuesOfEach(
    copies,
    { tenantId: 'text', instanceId: 'text', firstSeq: 'bigint', ...STATE_TYPES },
    'data',
  );
  await tx.query(sql`
    insert into zenith_bus.instances as known ${rows}
    on conflict (instance_id, tenant_id) do update set ${replacing([...Object.keys(STATE_TYPES), 'data'])}
    where (excluded.as_of, excluded.as_of_seq) >= (known.as_of, known.as_of_seq)`);
}
