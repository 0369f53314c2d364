import type { ListenersByNode } from './listeners.ts';
import type { CheckedEvent, CheckedInstance, DefinitionSettings } from './schema.ts';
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

export interface TaskCopy extends InstanceKey, Version {
  taskId: string;
  nodeName: string;
  nodeType: string | null;
  status: string;
  assigneeId: string | null;
  assigneeName: string | null;
  comment: string | null;
  actionAt: Date | null;
  announcedTo: string | null;
}

/** An event on its way through dispatch, with what the bus knows about it at that point. */
export interface DispatchedEvent extends InstanceKey {
  seq: number;
  eventId: string;
  type: EventType;
  definitionId: string;
  occurredAt: Date;
  body: string;
  /** The body, parsed with its numbers exact. */
  value: Record<string, unknown>;
  event: CheckedEvent;
  /** The event's own instance, or else the bus's copy. Undefined when the bus has never seen it. */
  instance?: CheckedInstance;
  /** The same as it was written, without its snapshot. */
  instanceJson?: string;
  settings: DefinitionSettings;
  listeners?: ListenersByNode;
  /** For a task event: the bus's copy of the task before it, and after it. */
  taskBefore?: TaskCopy;
  taskNow?: TaskCopy;
  /** The tasks that this event shows, for the first time, to have ended: its own, or those listed in its instance. */
  endedTasks: TaskCopy[];
  /** The event is late: the bus already knows that its instance reached a result after it. */
  outdated?: boolean;
  /** This is the first event to hand the pending task to its present assignee. */
  announcesTask?: boolean;
}
