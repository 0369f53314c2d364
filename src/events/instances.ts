// The bus's copy of instances.

import { indexBy } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { replacing, sql, valuesOfEach } from '../db/sql.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { placeOf } from '../secrets/places.ts';
import { noteDefinitions } from './definitions.ts';
import { type DispatchedEvent, type InstanceKey, instanceKey, isNewer, type Version } from './dispatched.ts';
import { type CheckedInstance, instanceSchema } from './schema.ts';

export interface InstanceCopy extends InstanceKey, Version {
  title: string;
  status: string;
  ended: boolean;
  serialNo: string | null;
  bizId: string | null;
  data: string;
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

function parseInstance(json: string): CheckedInstance {
  return instanceSchema.parse(parseExact(json));
}

/** The instance as the host wrote it, without the snapshot, which is large and kept apart. */
export function instanceJsonOf(instance: unknown): string {
  return stringifyExact({ ...(instance as object), definitionSnapshot: undefined });
}

/**
 * Applies events, in order, to the copies of their instances, and fills in what each event left out.
 * `fresh` are those that have not been applied before.
 */
export async function applyToInstances(
  tx: Queryable,
  cipher: Cipher,
  events: DispatchedEvent[],
  fresh: Set<DispatchedEvent>,
): Promise<void> {
  const copies = await readInstances(tx, [...indexBy(events, instanceKey).values()]);
  const stored = await storedSettings(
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

  for (const event of events) {
    const key = instanceKey(event);
    const copy = merge(cipher, copies.get(key), event, stored.get(definitionKey(event)));
    if (!copy) continue;
    if (copy !== copies.get(key)) changed.set(key, copy);
    copies.set(key, copy);

    event.instanceJson ??= copy.data;
    event.instance ??= parsed(copy.data, parseInstance);
    event.settings = parsed(copy.settings, JSON.parse);
    event.listeners ??= parsed(copy.listeners ?? '', (sealed) =>
      cipher.openJson(sealed, placeOf('instances.listeners', key)),
    );
    // A dispatch that was cut short may have taken the copy past this event, which does not make the event late.
    const overtaken = !fresh.has(event) && copy.asOfSeq > event.seq;
    event.outdated = (copy.ended || copy.status === 'returned') && !isNewer(versionOf(event), copy) && !overtaken;
  }
  if (changed.size > 0) await writeInstances(tx, [...changed.values()]);
}

function merge(
  cipher: Cipher,
  known: InstanceCopy | undefined,
  event: DispatchedEvent,
  definitionSettings = '{}',
): InstanceCopy | undefined {
  const { instance, instanceJson: data, tenantId, instanceId } = event;
  if (!instance || !data) return known;
  const version = versionOf(event);
  const snapshot = instance.definitionSnapshot && {
    hasSnapshot: true,
    settings: JSON.stringify(instance.definitionSnapshot.flowData?.settings ?? {}),
    listeners: event.listeners
      ? cipher.sealJson(event.listeners, placeOf('instances.listeners', instanceKey(event)))
      : null,
  };
  // An older event changes no state, but may bring the snapshot that the copy lacks.
  if (known && !isNewer(version, known)) return snapshot && !known.hasSnapshot ? { ...known, ...snapshot } : known;

  return {
    ...(known ?? { tenantId, instanceId, hasSnapshot: false, settings: definitionSettings, listeners: null }),
    ...snapshot,
    ...version,
    data,
    title: instance.title,
    status: instance.status,
    ended: hasEnded(event) ?? known?.ended ?? false,
    serialNo: instance.serialNo?.slice(0, INDEXED_LENGTH) ?? null,
    bizId: instance.bizId?.slice(0, INDEXED_LENGTH) ?? null,
  };
}

/** By the event's type where that tells, since hosts name their statuses as they like. */
function hasEnded({ type }: DispatchedEvent): boolean | undefined {
  return type.startsWith('instance.') ? type !== 'instance.created' && type !== 'instance.returned' : undefined;
}

function versionOf({ occurredAt, seq }: DispatchedEvent): Version {
  return { asOf: occurredAt, asOfSeq: seq };
}

function definitionKey({ tenantId, definitionId }: { tenantId: string; definitionId: string }): string {
  return JSON.stringify([tenantId, definitionId]);
}

async function storedSettings(tx: Queryable, firstSeen: DispatchedEvent[]): Promise<Map<string, string>> {
  if (firstSeen.length === 0) return new Map();
  const seen = firstSeen.map(({ tenantId, definitionId, instance }) => ({
    tenantId,
    definitionId,
    name: instance?.definitionName ?? null,
  }));
  return new Map((await noteDefinitions(tx, seen)).map((row) => [definitionKey(row), JSON.stringify(row.settings)]));
}

const STATE_TYPES = {
  asOf: 'timestamptz',
  asOfSeq: 'bigint',
  title: 'text',
  status: 'text',
  ended: 'boolean',
  serialNo: 'text',
  bizId: 'text',
  data: 'text',
  hasSnapshot: 'boolean',
  settings: 'text',
  listeners: 'text',
};

async function writeInstances(tx: Queryable, copies: InstanceCopy[]): Promise<void> {
  const rows = valuesOfEach(copies, { tenantId: 'text', instanceId: 'text', ...STATE_TYPES });
  await tx.query(sql`
    insert into zenith_bus.instances as known ${rows}
    on conflict (instance_id, tenant_id) do update set ${replacing(Object.keys(STATE_TYPES))}
    where (excluded.as_of, excluded.as_of_seq) >= (known.as_of, known.as_of_seq)`);
}
