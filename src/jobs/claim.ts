// What a worker offers the database, and what it gets back. See claim.sql.
import type { ClaimedJob, Doubt, Repeat } from './job.ts';

/** Slots that a worker has set aside for one statement. */
export interface Offer {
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
  /** By tenant, the slots that it holds. */
  held: Record<string, number>;
  bookmarks?: Bookmarks;
}

/** Where a claim has got to. The next one may go on from there. */
export interface Bookmarks {
  /** By line, the due time of the first job that it saw. */
  heads: object | null;
  /** For each tenant with more lines than a claim looks at, the last that it did. */
  lastGates: object | null;
  /** For each tenant with very many lines and few that are due, those few. */
  shortlists: object | null;
  /** For each tenant with many lines that are due, those lines. */
  backlogs?: object;
}

type JobCells = [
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
  unknownThisRound: boolean,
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
  jobs: JobCells[];
  gates: Record<string, [parent: string | null, maxAttempts: number, repeat: Repeat]>;
}

export function jobsOf({ jobs, gates, version }: Claim, leaseToken: string): ClaimedJob[] {
  const inOrder = jobs.toSorted(([a], [b]) => a - b);
  return inOrder.map((cells) => {
    const [id, gate, jobType, tenantId, eventSeq, subscriptionId, payload, operationKey, ...progress] = cells;
    const [generation, attempt, attemptCount, step, isOrdered, mayHaveArrived, unknownThisRound, isSuspect, doubt] =
      progress;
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
      unknownThisRound,
      isSuspect,
      doubt,
      maxAttempts,
      repeat,
      cacheVersion: version,
    };
  });
}
