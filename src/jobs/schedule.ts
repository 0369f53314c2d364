// What a worker knows of the due jobs in its pool: from its own inserts, from its claims, and from the poll.
// It decides whose turn it is. A claim enforces the limits itself, and the next poll finds whatever was missed.

import { type Backlog, type Claim, type DueBacklogs, limitsOfEach, type Offer, servedBacklogs } from './claim.ts';
import type { ClaimedJob } from './job.ts';
import { type Capacity, type Demand, shareSlots } from './share.ts';

export type BacklogName = Omit<Backlog, 'head'>;
export type MadeJobs = BacklogName & { jobs: number };

/** A backlog that has due jobs, or that is in a claim. */
interface Entry extends Backlog, Demand {
  key: string;
  isInClaim: boolean;
}

export class Schedule {
  /** The backlog that was served longest ago comes first. */
  readonly #entries = new Map<string, Entry>();
  /** How many more jobs each limit allows. */
  #rooms = new Map<string, number>();

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  /** Notes that a backlog may have jobs that fell due at `head` or later. */
  add(backlog: BacklogName, head: number): void {
    const entry = this.#entryOf(backlog);
    entry.head = Math.min(entry.head ?? head, head);
  }

  /** Says whether the poll found a backlog that was not known. */
  addPoll(due: DueBacklogs): boolean {
    const known = this.#entries.size;
    this.#addBacklogs(due);
    // Jobs may have ended since the poll looked. Too much room costs one claim, and too little stalls a backlog.
    this.#rooms = new Map(due.limits.map(({ name, room }) => [name, Math.max(room, this.#rooms.get(name) ?? 0)]));
    return this.#entries.size > known;
  }

  /** For a job that has ended, or that the next statement will end. */
  release({ limits }: ClaimedJob): void {
    for (const name of limits) this.#addRoom(name, 1);
  }

  /** For jobs whose end has just been committed: a claim that ran meanwhile may still have counted them. */
  recheck(jobs: ClaimedJob[], claim: Claim | null): void {
    const counted = new Set(claim?.limits.map(({ name }) => name));
    for (const job of jobs) {
      for (const name of job.limits) if (this.#rooms.get(name) === 0 && !counted.has(name)) this.#rooms.set(name, 1);
    }
  }

  /**
   * Decides what a claim asks for. With `made`, the claim is part of the statement that makes those jobs, and asks only
   * for backlogs that had none waiting: the others must not wait for that statement.
   * Whatever becomes of the claim, `endClaim` must follow.
   */
  beginClaim(capacity: Omit<Capacity, 'rooms'>, made?: MadeJobs[]): Offer['backlogs'] {
    const waiting = [...this.#entries.values()].filter((entry) => !entry.isInClaim);
    const fresh = (made ?? [])
      .filter((each) => !this.#entries.has(keyOf(each)))
      .map((each) => newEntry(each, each.jobs));
    if ((made ? fresh : waiting).length === 0) return [];

    const shares = [...shareSlots([...waiting, ...fresh], { ...capacity, rooms: this.#rooms })];
    return shares
      .filter(([{ key }]) => !(made && this.#entries.has(key)))
      .map(([entry, jobs]) => {
        const { key, jobType, tenantId, gate, head } = entry;
        // The head and the rooms go with the claim, so that its reply adds to whatever is learned meanwhile.
        this.#entries.set(key, Object.assign(entry, { head: null, jobs: Infinity, isInClaim: true }));
        for (const name of entry.limits) this.#rooms.set(name, 0);
        return { jobType, tenantId, gate, head, jobs };
      });
  }

  /** `claim` is null if its statement failed. A backlog that it does not name is left to the next poll. */
  endClaim(asked: BacklogName[], claim: Claim | null, started: ClaimedJob[]): void {
    const entries = asked.map((backlog) => this.#entryOf(backlog));
    const rooms = new Map(claim?.limits.map(({ name, room }) => [name, room + (this.#rooms.get(name) ?? 0)]));
    for (const { limits } of entries) for (const name of limits) this.#rooms.delete(name);
    for (const [name, room] of rooms) this.#rooms.set(name, room);
    for (const { limits } of started) for (const name of limits) this.#addRoom(name, -1);

    if (claim) this.#addBacklogs(claim);
    // Only a backlog that got a job has had its turn.
    for (const entry of claim ? servedBacklogs(claim).map((backlog) => this.#entryOf(backlog)) : []) {
      this.#entries.delete(entry.key);
      this.#entries.set(entry.key, entry);
    }
    for (const entry of entries) {
      entry.isInClaim = false;
      if (entry.head === null) this.#entries.delete(entry.key);
    }
  }

  #addBacklogs(due: DueBacklogs): void {
    const limits = limitsOfEach(due);
    for (const [index, backlog] of due.backlogs.entries()) {
      if (backlog.head !== null) this.add(backlog, backlog.head);
      this.#entryOf(backlog).limits = limits[index] ?? [];
    }
  }

  #addRoom(name: string, count: number): void {
    const room = this.#rooms.get(name);
    if (room !== undefined) this.#rooms.set(name, room + count);
  }

  #entryOf(backlog: BacklogName): Entry {
    const entry = this.#entries.get(keyOf(backlog)) ?? newEntry(backlog, Infinity);
    this.#entries.set(entry.key, entry);
    return entry;
  }
}

/** Until a reply names its limits, a backlog is taken to have the one that is named after its gate. */
function newEntry(backlog: BacklogName, jobs: number): Entry {
  const { jobType, tenantId, gate } = backlog;
  return { key: keyOf(backlog), jobType, tenantId, gate, head: null, jobs, limits: [gate], isInClaim: false };
}

export function keyOf({ jobType, tenantId, gate }: BacklogName): string {
  return `${jobType}\n${gate}\n${tenantId}`;
}

/** The jobs of a statement, counted by backlog. */
export function countMade(jobs: BacklogName[]): MadeJobs[] {
  const counts = new Map<string, MadeJobs>();
  for (const job of jobs) {
    const { jobType, tenantId, gate } = job;
    const made = counts.get(keyOf(job)) ?? { jobType, tenantId, gate, jobs: 0 };
    made.jobs += 1;
    if (made.jobs === 1) counts.set(keyOf(job), made);
  }
  return [...counts.values()];
}
