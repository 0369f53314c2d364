import type { EventIdentity } from '../jobs/enqueue.ts';
import type { ListenersByNode } from './listeners.ts';
import type { CheckedEvent, CheckedInstance, DefinitionSettings } from './schema.ts';
import type { TaskEffects } from './task-changes.ts';
import type { EventType } from './types.ts';

export interface InstanceKey {
  tenantId: string;
  instanceId: string;
}

/** Order keys and sealed values are made from this, so it is part of the stored format. */
export function instanceKey({ tenantId, instanceId }: InstanceKey): string {
  return JSON.stringify(tenantId) + instanceId;
}

/** Where an event stands in time. Publish order breaks ties. */
export interface Version {
  asOf: Date;
  asOfSeq: number;
}

export function isNewer(candidate: Version, known: Version): boolean {
  return (candidate.asOf.getTime() - known.asOf.getTime() || candidate.asOfSeq - known.asOfSeq) >= 0;
}

/** A stored event, parsed and validated. */
export interface OpenedEvent extends InstanceKey, EventIdentity {
  seq: number;
  type: EventType;
  definitionId: string;
  occurredAt: Date;
  /** The host gave no time, so `occurredAt` is when the bus got it. */
  timeSupplied: boolean;
  /** The size of its body. */
  bytes: number;
  /** About what it takes in memory. */
  parsedBytes: number;
  /** The body, parsed with its numbers exact. */
  value: Record<string, unknown>;
  event: CheckedEvent;
  /** `event.instance` as the host wrote it. */
  writtenInstance: unknown;
  listeners: ListenersByNode | undefined;
}

/** `row` is the event's row, and `parsed` what its body gave. */
export function openedEvent(
  seq: number,
  row: Pick<OpenedEvent, 'tenantId' | 'instanceId' | 'eventId' | 'definitionId' | 'occurredAt'> &
    Partial<EventIdentity & { timeSupplied: boolean }>,
  parsed: Pick<OpenedEvent, 'bytes' | 'parsedBytes' | 'value' | 'event' | 'listeners'>,
): OpenedEvent {
  const { tenantId, instanceId, eventId, definitionId, occurredAt, timeSupplied = false, sameKeysBefore = null } = row;
  const { bytes, parsedBytes, value, event, listeners } = parsed;
  const [type, writtenInstance] = [event.type, value.instance];
  return {
    seq,
    tenantId,
    instanceId,
    eventId,
    definitionId,
    occurredAt,
    timeSupplied,
    sameKeysBefore,
    type,
    writtenInstance,
    bytes,
    parsedBytes,
    value,
    event,
    listeners,
  };
}

/** An opened event, with what the bus knew of its instance at that event. */
export interface EventWithInstance extends OpenedEvent {
  /** The event's own instance, or else the bus's copy. Undefined when the bus has never seen it. */
  instance: CheckedInstance | undefined;
  settings: DefinitionSettings;
  /** The event is late: it belongs to a round that the bus knows to be over. */
  outdated: boolean;
  /** Its time equals that of the return which ended the round. */
  tiesWithReturn: boolean;
  /** The `seq` of the resubmission that began this round, or 0 in the first. */
  roundSeq: number;
  /** The hash of the latest form data. */
  formHash: string | null;
  /** It brings form data other than what the bus had. */
  formChanged: boolean;
  /** The actor's comment. A rejection or return without one has the comment of the task that caused it. */
  comment: string | null;
  /** `instance` holds only what cards show. */
  isBrief?: boolean;
}

/** What built-in subscribers get: the event, its instance, and what it did to tasks. */
export interface DispatchedEvent extends EventWithInstance, TaskEffects {}

/** A time that the bus supplied is never before what was published earlier, even if the clock has gone back. */
export function versionOf({ occurredAt, seq, timeSupplied }: OpenedEvent, known?: Version): Version {
  const isBehind = timeSupplied && known && known.asOfSeq < seq && known.asOf > occurredAt;
  return { asOf: isBehind ? known.asOf : occurredAt, asOfSeq: seq };
}
