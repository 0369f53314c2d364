import type { Writable } from '../db/database.ts';
import type { Outcome } from '../outbound/outcome.ts';
import type { Refusal } from './refusals.ts';

export const JOB_STATUSES = ['pending', 'running', 'retrying', 'dead', 'success', 'skipped', 'cancelled'] as const;
export const DEAD_REASONS = ['exhausted', 'permanent', 'unconfirmed'] as const;
export const ATTEMPT_STATUSES = ['running', 'success', 'failed', 'skipped', 'cancelled'] as const;

export type JobStatus = (typeof JOB_STATUSES)[number];
export type DeadReason = (typeof DEAD_REASONS)[number];
export type AttemptStatus = (typeof ATTEMPT_STATUSES)[number];

/** What repeating an attempt whose outcome is unknown would do. */
export type Repeat = 'unsafe' | 'deduplicated' | 'harmless';

/** The write may have been made before a restore, under this job's operation key or under another. */
export type Doubt = 'same_key' | 'other_key';

/** Each pool has slots of its own, so that a backlog in one never starves another. */
export type Pool = 'dispatch' | 'sends' | 'archives' | 'decisions';

export interface Job {
  id: number;
  jobType: string;
  tenantId: string;
  eventSeq: number | null;
  subscriptionId: number | null;
  payload: unknown;
}

/** A job under a lease, with its gate's rules as they were at that moment. */
export interface ClaimedJob extends Job {
  gate: string;
  leaseToken: string;
  operationKey: string;
  /** 1, plus the number of times that it was retried by hand. */
  generation: number;
  /** The number of this attempt within its generation. */
  attempt: number;
  /** The attempts of all generations, including released ones. */
  attemptCount: number;
  /** How many of its steps earlier attempts have committed. */
  step: number;
  /** If it has an order key, so that later jobs may be waiting for it: when it fell due, in milliseconds. */
  orderedAt: number | null;
  /** Some attempt had an unknown outcome. */
  mayHaveArrived: boolean;
  /** Some attempt of this generation had an unknown outcome. */
  unknownThisGeneration: boolean;
  /** Its worker was lost in an earlier attempt, and it may be the cause. */
  isSuspect: boolean;
  doubt: Doubt | null;
  maxAttempts: number;
  repeat: Repeat;
  /** The names of the caps, pauses and rate limits that it counts against. */
  limits: string[];
  /** The cache version at the claim. Values cached under it are valid for this attempt: see base/cache.ts. */
  cacheVersion: string;
}

/** `mayStart` must be asked just before the first byte leaves. */
export type RunJob = (job: ClaimedJob, mayStart: () => boolean) => Promise<Outcome>;

export interface SettledJob {
  job: Job;
  status: JobStatus;
  /** Absent when a person ended the job. */
  outcome?: Outcome;
}

/** What the bus asks a receiver about a job whose outcome is unknown. */
export interface Question
  extends Pick<ClaimedJob, 'id' | 'jobType' | 'tenantId' | 'subscriptionId' | 'generation' | 'operationKey'> {
  eventId: string;
}

export interface Reopening {
  gate: string;
  orderKey?: string;
  payload: unknown;
}

/** Who decided what, for a job that carries a person's decision. */
export interface Decided {
  userId: string;
  userName: string | null;
  taskId: string;
  choice: 'approve' | 'reject';
}

export interface JobType {
  name: string;
  pool: Pool;
  /**
   * For harmless jobs that run in batches, where one that crashes the process takes the others with it.
   * After a crash they are tried one at a time, and only a crash in that try spends an attempt.
   */
  isolatesCrashes?: boolean;
  /**
   * For a job that a person waits for, and would not expect to act later. Unless it may have arrived, an attempt
   * that fails ends it as skipped.
   */
  isInteractive?: boolean;
  /** The queues that this process can serve. By default, the one with the type's name. */
  queues?(): string[];
  /** Loads what a batch of jobs needs, and gives the function that runs one. It writes nothing outside. */
  prepare(jobs: ClaimedJob[]): Promise<RunJob>;
  /** Runs in the transaction that ends an attempt or a job: by a result, an expired lease, or a person. */
  onSettled?(tx: Writable, settled: SettledJob[]): Promise<void>;
  /** For a type whose gates may have `confirms`: asks the receiver whether it acted. Undefined if it does not say. */
  askIfApplied?(question: Question): Promise<boolean | undefined>;
  describe?(jobs: Job[]): Promise<Decided[]>;
  /** For a type whose skipped jobs may be retried: gives one its new way, or says why it cannot be. */
  reopen?(tx: Writable, job: Job): Promise<Refusal | Reopening>;
}
