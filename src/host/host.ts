// The host port: what the bus asks of the workflow engine.

import type { WorkflowEvent, WorkflowInstance } from '../events/schema.ts';
import type { Result } from '../events/types.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';

/** An id as the host published it. An integer beyond 2^53 is a bigint. */
type Id = string | number | bigint;

export type InstanceResult = 'created' | Result;

export interface HostOperations {
  getInstance: { input: { instanceId: Id }; reply: { instance: WorkflowInstance | null } };
  startWorkflow: {
    input: {
      definitionId: Id;
      title: string;
      formData: Record<string, unknown>;
      initiatorId: Id;
      sourceInstanceId: Id;
    };
    reply: { instanceId: Id };
  };
  updateField: { input: { instanceId: Id; fields: Record<string, unknown> }; reply: unknown };
  workflowResult: {
    input: { bizType: string; bizId: Id | null; result: InstanceResult; event: WorkflowEvent };
    reply: unknown;
  };
  actOnTask: {
    input: {
      instanceId: Id;
      taskId: Id;
      userId: Id;
      decision: 'approve' | 'reject';
      comment: string | null;
      /** The form that the user decided on, or null if the bus knows none. Refuse if it is no longer the instance's. */
      formData: Record<string, unknown> | null;
    };
    reply: unknown;
  };
}
export type HostOperation = keyof HostOperations;
export const HOST_OPERATIONS: HostOperation[] = [
  'getInstance',
  'startWorkflow',
  'updateField',
  'workflowResult',
  'actOnTask',
];

export interface HostCall {
  tenantId: Id | null;
  /** The same for every attempt of one job. */
  operationKey: string;
  /** Aborts at the deadline, when the bus stops waiting. */
  signal: AbortSignal;
}

/** The operations that the host offers, as functions. They run outside any of the bus's transactions. */
export type Host = {
  [Operation in HostOperation]?: (
    input: HostOperations[Operation]['input'],
    call: HostCall,
  ) => HostOperations[Operation]['reply'] | Promise<HostOperations[Operation]['reply']>;
};

/** Throw this to say that the call had no effect. After any other error, the bus treats the outcome as unknown. */
export class HostRefusal extends Error {
  override readonly name = 'HostRefusal';
}

export interface HostCallOptions {
  /** The tenant's id as the host published it. */
  tenantId: unknown;
  operationKey: string;
  timeoutMs: number;
}

/** Whose engine has an instance. Without `sourceId`, or with 0, it is the host's. */
export interface Owner {
  tenantId: string;
  sourceId?: number;
}

export interface HostRequest extends HostCallOptions, Pick<Owner, 'sourceId'> {
  operation: HostOperation;
  /** May hold `RawJson` numbers. */
  input: object;
  mayStart?(): boolean;
}

export interface HostCallResult {
  outcome: Outcome;
  reply?: unknown;
  /** Of the reply's times that have no offset, if it is not the installation's. */
  timeZone?: string;
}

export interface HostPort {
  /** The queues of the types of source that this process can call. */
  sourceQueues?: string[];
  /** Says what the host itself offers. */
  offers(operation: HostOperation): boolean;
  call(request: HostRequest): Promise<HostCallResult>;
  close(): Promise<void>;
}

export function notOffered(operation: HostOperation): Outcome {
  return failure('permanent', 'host_not_offered', `The host does not offer ${operation}`);
}
