// What a worker sends to claim.sql, and what it gets back.

import { groupBy } from '../base/collections.ts';
import type { ClaimedJob, Repeat } from './job.ts';

/** One tenant's waiting jobs of one type at one gate. */
export interface Backlog {
  jobType: string;
  tenantId: string;
  gate: string;
  /** When its first job fell due, in milliseconds. In an offer, null is "just now". In a reply, it is "none is due". */
  head: number | null;
}

/** Asks one statement to start jobs, in slots that the worker has set aside for it. */
export interface Offer {
  backlogs: (Backlog & { jobs: number })[];
  queues: string[];
  /** The lease token of every job that starts. Chosen first, so that the jobs can be found if the reply is lost. */
  token: string;
  leaseMs: number;
}

/** A cap, pause or rate limit on the backlog at position `n`, from 1, and how many more jobs it allowed. */
export interface Limit {
  n: number;
  name: string;
  room: number;
}

export interface DueBacklogs {
  backlogs: Backlog[];
  limits: Limit[];
}

/** The jobs that a statement started under an offer, and what is left of the backlogs whose gates it could lock. */
export interface Claim extends DueBacklogs {
  backlogs: (Backlog & { maxAttempts: number; repeat: Repeat })[];
  version: string;
  /** When its transaction began, in milliseconds. */
  now: number;
  /** Some jobs were marked as waiting for an earlier one, and others may take their slots. */
  hasHeld: boolean;
  jobs: JobArray[];
}

const FIRST_ATTEMPT = {
  generation: 1,
  attempt: 1,
  attemptCount: 1,
  mayHaveArrived: false,
  unknownThisGeneration: false,
  isSuspect: false,
  doubt: null,
};

/** An array, which costs the database half as much to write as an object. */
type JobArray = [
  id: number,
  backlogPosition: number,
  eventSeq: number | null,
  subscriptionId: number | null,
  payload: unknown,
  operationKey: string,
  step: number,
  orderedAt: number | null,
  progress: Pick<ClaimedJob, keyof typeof FIRST_ATTEMPT> | null,
];

/** The names of each backlog's limits. */
export function limitsOfEach({ backlogs, limits }: DueBacklogs): string[][] {
  const names = backlogs.map((): string[] => []);
  for (const { n, name } of limits) names[n - 1]?.push(name);
  return names;
}

/** The backlogs that got jobs, with those that got most last. */
export function servedBacklogs({ backlogs, jobs }: Claim): Backlog[] {
  const served = [...groupBy(jobs, (job) => job[1])].sort(([, a], [, b]) => a.length - b.length);
  return served.map(([position]) => backlogs[position - 1] as Backlog);
}

export function readClaimedJobs(claim: Claim, leaseToken: string): ClaimedJob[] {
  const [{ jobs, backlogs, version }, limits] = [claim, limitsOfEach(claim)];
  const inOrder = jobs.toSorted((a, b) => a[0] - b[0]);
  return inOrder.map(([id, position, eventSeq, subscriptionId, payload, operationKey, step, orderedAt, progress]) => {
    const { jobType, tenantId, gate, maxAttempts, repeat } = backlogs[position - 1] as Claim['backlogs'][number];
    const { generation, attempt, attemptCount, mayHaveArrived, unknownThisGeneration, isSuspect, doubt } =
      progress ?? FIRST_ATTEMPT;
    return {
      id,
      jobType,
      tenantId,
      gate,
      eventSeq,
      subscriptionId,
      payload,
      leaseToken,
      operationKey,
      generation,
      attempt,
      attemptCount,
      step,
      orderedAt,
      mayHaveArrived,
      unknownThisGeneration,
      isSuspect,
      doubt,
      maxAttempts,
      repeat,
      limits: limits[position - 1] as string[],
      cacheVersion: version,
    };
  });
}
