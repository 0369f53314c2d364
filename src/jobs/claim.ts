// What a worker offers the database, and what it gets back. See claim.sql.
import type { ClaimedJob, Doubt, Repeat } from './job.ts';

/** Slots that a worker has set aside for one statement. */
export interface SlotOffer {
  jobTypes: string[];
  queues: string[];
  /** The lease token of every job that starts. Chosen first, so that the jobs can be found if the reply is lost. */
  token: string;
  leaseMs: number;
  /** The most jobs that may start. */
  slots: number;
  /** All the worker's free slots, and how many of those are kept for gates, and for tenants, with little in flight. */
  free: number;
  reserve: number;
  tenantReserve: number;
  /** How many of the worker's slots each tenant is using. */
  slotsByTenant: Record<string, number>;
  bookmarks?: Bookmarks;
}

/** What one claim learned, which lets the next skip part of its search. Only claim.sql looks inside. */
export interface Bookmarks {
  /** For each backlog, the due time of its first job. */
  heads: object | null;
  /** For each tenant with more backlogs than a claim looks at, the last one that it looked at. */
  lastGates: object | null;
  /** For each tenant with very many backlogs and few that are due, those few. */
  shortlists: object | null;
  /** For each tenant with many backlogs that are due, those backlogs. */
  busyTenants?: object;
}

type JobArray = [
  id: number,
  gate: string,
  jobType: string,
  tenantId: string,
  eventSeq: number | null,
  subscriptionId: number | null,
  payload: unknown,
  operationKey: string,
  generation: number,
  attempt: number,
  attemptCount: number,
  step: number,
  isOrdered: boolean,
  mayHaveArrived: boolean,
  unknownThisGeneration: boolean,
  isSuspect: boolean,
  doubt: Doubt | null,
];

/** The jobs that a statement started under an offer. */
export interface Claim {
  version: string;
  /** There may be due jobs that did not start. */
  waiting: boolean;
  /** Some did not start only because another transaction had a lock. */
  contended: boolean;
  bookmarks: Bookmarks;
  /** Arrays, which cost the database half as much to write as objects. */
  jobs: JobArray[];
  gates: Record<string, [parent: string | null, maxAttempts: number, repeat: Repeat]>;
}

export function readClaimedJobs({ jobs, gates, version }: Claim, leaseToken: string): ClaimedJob[] {
  const inOrder = jobs.toSorted(([a], [b]) => a - b);
  return inOrder.map((fields) => {
    const [id, gate, jobType, tenantId, eventSeq, subscriptionId, payload, operationKey, ...progress] = fields;
    const [
      generation,
      attempt,
      attemptCount,
      step,
      isOrdered,
      mayHaveArrived,
      unknownThisGeneration,
      isSuspect,
      doubt,
    ] = progress;
    const [, maxAttempts, repeat] = gates[gate] as Claim['gates'][string];
    return {
      id,
      jobType,
      tenantId,
      eventSeq,
      subscriptionId,
      payload,
      leaseToken,
      operationKey,
      generation,
      attempt,
      attemptCount,
      step,
      isOrdered,
      mayHaveArrived,
      unknownThisGeneration,
      isSuspect,
      doubt,
      maxAttempts,
      repeat,
      cacheVersion: version,
    };
  });
}
