import { type Sql, sql } from '../db/sql.ts';
import type { EventIdentity } from '../jobs/enqueue.ts';
import type { Fact } from './facts.ts';
import type { ListenersByNode } from './listeners.ts';
import type { EventType } from './types.ts';

export interface InstanceKey {
  tenantId: string;
  instanceId: string;
}

/** Order keys and sealed values are made from this, so it is part of the stored format. */
export function instanceKey({ tenantId, instanceId }: InstanceKey): string {
  return JSON.stringify(tenantId) + instanceId;
}

export function isOfInstance({ tenantId, instanceId }: InstanceKey): Sql {
  return sql`instance_id = ${instanceId} and tenant_id = ${tenantId}`;
}

/** A stored event, parsed. */
export interface OpenedEvent extends InstanceKey, EventIdentity {
  seq: number;
  type: EventType;
  definitionId: string;
  sourceId: number | undefined;
  /** The size of its body. */
  bytes: number;
  /** About what it takes in memory. */
  parsedBytes: number;
  /** The body, parsed with its numbers exact. */
  value: Record<string, unknown>;
  fact: Fact;
  listeners: ListenersByNode | undefined;
}

/** `row` is the event's row, and `parsed` what its body gave. */
export function openedEvent(
  row: Pick<OpenedEvent, 'tenantId' | 'instanceId' | 'eventId' | 'definitionId'> & Partial<EventIdentity>,
  { bytes, parsedBytes, value, fact, listeners }: Omit<OpenedEvent, keyof typeof row | 'seq' | 'type' | 'sourceId'>,
): OpenedEvent {
  const { tenantId, instanceId, eventId, definitionId, sameKeysBefore = null } = row;
  const [seq, type] = [fact.seq, fact.type as EventType];
  return {
    seq,
    tenantId,
    instanceId,
    eventId,
    definitionId,
    sourceId: fact.sourceId,
    sameKeysBefore,
    type,
    bytes,
    parsedBytes,
    value,
    fact,
    listeners,
  };
}
