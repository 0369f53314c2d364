// Deletes finished history that is older than ZENITH_RETENTION_DAYS, in small batches.

import { keepInstancesOfEvents } from '../approvals/instances.ts';
import { IS_OPEN_TASK } from '../approvals/rows.ts';
import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { type Database, one, type Queryable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { type Sql, sql, table } from '../db/sql.ts';
import type { InstanceKey } from '../events/opened.ts';
import { deleteJobs } from '../jobs/delete.ts';
import { lockJobRows } from '../jobs/lock.ts';
import { deleteFeedEntries, isUnacknowledged } from '../subscriptions/feed/store.ts';

// Each `offset 0` below keeps a subquery a look-up by index, where the planner might otherwise read a whole table.
const BATCH_SIZE = 200;
const DAY_MS = 24 * 60 * 60 * 1000;
const MAX_INTERVAL_MS = 60_000;
/** A dead job is not finished: it waits for a person. */
const IS_FINISHED = sql`status in ('success', 'skipped', 'cancelled')`;

export class Retention {
  readonly #loop: Loop;
  #stopping = false;

  constructor(
    private readonly db: Database,
    private readonly days: number,
    log: Log,
  ) {
    this.#loop = new Loop('Deleting old history', Math.min((days * DAY_MS) / 10, MAX_INTERVAL_MS), log, () =>
      this.#sweep(),
    );
  }

  start(): void {
    this.#loop.start();
  }

  stop(): Promise<void> {
    this.#stopping = true;
    return this.#loop.stop();
  }

  async #sweep(): Promise<void> {
    const { cutoff } = await one<{ cutoff: Date }>(
      this.db,
      sql`select now() - ${this.days}::float8 * interval '24 hours' as cutoff`,
    );
    // Events are walked in the order of `seq`, which follows their age, until a batch has no old event.
    let after = 0;
    while (!this.#stopping) {
      const next = await this.db.query<{ seq: number; old: boolean }>(
        sql`select seq, created_at < ${cutoff} as old from zenith_bus.events
            where seq > ${after} order by seq limit ${BATCH_SIZE}`,
      );
      const old = next.filter((event) => event.old).map((event) => event.seq);
      if (old.length === 0) break;
      const due = await this.db.query<{ seq: number }>(
        sql`select seq from zenith_bus.events where seq = any (${old}) and ${isUnneeded(cutoff)}`,
      );
      const seqs = due.map(({ seq }) => seq);
      await keepInstancesOfEvents(this.db, seqs);
      await this.db.transaction((tx) => deleteEvents(tx, seqs, cutoff));
      after = next.at(-1)?.seq ?? after;
    }
    // A reading may end an instance long after its last event was deleted.
    const ended = await this.db.query<InstanceKey>(sql`
      select instance_id, tenant_id from zenith_bus.instances own
      where first_seq < coalesce((select min(seq) from zenith_bus.events where seq > ${after}), ${Number.MAX_SAFE_INTEGER}) and ended
        and not exists (select from zenith_bus.events where instance_id = own.instance_id and tenant_id = own.tenant_id offset 0)
      limit ${10 * BATCH_SIZE}`);
    if (ended.length > 0) await this.db.transaction((tx) => deleteEndedInstances(tx, ended));
    // Some jobs have no event: alerts, digests, and those that a card caused after its event was deleted.
    for (let count = BATCH_SIZE; count >= BATCH_SIZE && !this.#stopping; ) {
      count = await this.db.transaction(async (tx) => {
        const jobs = await lockJobRows(
          tx,
          sql`event_seq is null and ${IS_FINISHED} and finished_at < ${cutoff}`,
          BATCH_SIZE,
        );
        await deleteJobsWithMessages(tx, jobs);
        return jobs.length;
      });
    }
    await this.db.query(sql`delete from zenith_bus.connector_tests where finished_at < ${cutoff}`);
  }
}

/**
 * An event is deleted with all its jobs. Every job must have finished before the cutoff, every feed must have been read
 * past the event, and no reminder may still need it.
 */
function isUnneeded(cutoff: Date): Sql {
  return sql`not exists (
    select from zenith_bus.workflow_jobs
    where event_seq = seq and not (${IS_FINISHED} and finished_at < ${cutoff}) offset 0)
    and not exists (select from zenith_bus.reminders where event_seq = seq offset 0)
    and not ${isUnacknowledged(sql`seq`)}`;
}

async function deleteEvents(tx: Queryable, candidates: number[], cutoff: Date): Promise<void> {
  // An event that is locked is in use, so it is left for a later sweep.
  const locked = await tx.query<{ seq: number }>(sql`
    select seq from zenith_bus.events where seq = any (${candidates}) and ${isUnneeded(cutoff)} for update skip locked`);
  const lockedSeqs = locked.map(({ seq }) => seq);
  const jobs = await lockJobRows(tx, sql`event_seq = any (${lockedSeqs})`);

  // The condition is checked again under the locks, since somebody may just have retried or redelivered a job. The
  // hashes in `deleted_events` let a later publish of the same event be recognised as a duplicate.
  const deleted = await tx.query<{ seq: number; tenantId: string; instanceId: string }>(sql`
    with deleted as (
      delete from zenith_bus.events where seq = any (${lockedSeqs}) and ${isUnneeded(cutoff)}
      returning seq, tenant_id, event_id, type, instance_id, occurred_at, unchecked is null as was_valid
    ), noted as (
      insert into zenith_bus.removed_history as known
      select tenant_id, least(max(occurred_at), now()) from deleted where was_valid group by 1 order by 1
      on conflict (tenant_id) do update set until_at = greatest(known.until_at, excluded.until_at)
    ), remembered as (
      insert into zenith_bus.deleted_events
      select ${fn('id_hash_of')}(tenant_id, event_id), ${fn('subject_hash_of')}(type, instance_id) from deleted where was_valid
      on conflict do nothing
    )
    select seq, tenant_id, instance_id from deleted`);
  const seqs = deleted.map(({ seq }) => seq);
  const isDeleted = new Set<number | null>(seqs);
  await deleteJobsWithMessages(
    tx,
    jobs.filter((job) => isDeleted.has(job.eventSeq)),
  );
  for (const name of ['automation_runs', 'automation_chains']) {
    await tx.query(sql`delete from ${table(name)} where event_seq = any (${seqs})`);
  }

  const instanceIds = deleted.map((event) => event.instanceId);
  await tx.query(
    sql`delete from zenith_bus.notifications where instance_id = any (${instanceIds}) and event_seq = any (${seqs})`,
  );
  await deleteEndedInstances(tx, deleted);
  // This comes last, because it blocks writes to the feeds until the commit.
  await deleteFeedEntries(tx, seqs);
}

async function deleteJobsWithMessages(tx: Queryable, jobs: { id: number }[]): Promise<void> {
  if (jobs.length === 0) return;
  const ids = jobs.map(({ id }) => id);
  await tx.query(sql`delete from zenith_bus.sent_bodies where job_id = any (${ids})`);
  // A chat message that shows a card is deleted with the card.
  await tx.query(sql`delete from zenith_bus.chat_messages where job_id = any (${ids}) and card_id is null`);
  await deleteJobs(tx, ids);
}

/**
 * Deletes the rows of each instance that has ended, and has no events or open tasks left. An instance's sheets are never
 * deleted, and an instance that has a sheet keeps its facts.
 */
async function deleteEndedInstances(tx: Queryable, keys: InstanceKey[]): Promise<void> {
  const [instanceIds, tenantIds] = [keys.map((key) => key.instanceId), keys.map((key) => key.tenantId)];
  const selectForInstance = (name: string): Sql =>
    sql`select from ${table(name)} where instance_id = wanted.id and tenant_id = wanted.tenant`;
  // An instance that no event has described counts as running only while it has an open task.
  const endedInstances = await tx.query<{ id: string; tenant: string }>(sql`
    select distinct id, tenant from unnest(${instanceIds}::text[], ${tenantIds}::text[]) as wanted (id, tenant)
    where not exists (${selectForInstance('events')} offset 0)
      and not exists (${selectForInstance('instances')} and not ended and title is not null offset 0)
      and not exists (${selectForInstance('tasks')} and since is not null and ${IS_OPEN_TASK} offset 0)`);
  if (endedInstances.length === 0) return;
  const [ids, tenants] = [endedInstances.map(({ id }) => id), endedInstances.map(({ tenant }) => tenant)];
  const hasNoSheet = sql`not exists (
    select from zenith_bus.archives where instance_id = own.instance_id and tenant_id = own.tenant_id offset 0)`;
  for (const name of ['cards', 'notifications', 'tasks', 'instances', 'facts', 'forms']) {
    await tx.query(sql`
      delete from ${table(name)} own
      where instance_id = any (${ids}) and ${name === 'facts' || name === 'forms' ? hasNoSheet : sql`true`}
        and (instance_id, tenant_id) in (select * from unnest(${ids}::text[], ${tenants}::text[]))`);
  }
}
