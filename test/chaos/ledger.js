// What the bus itself says became of its jobs.
import { isDeepStrictEqual } from 'node:util';
import { openStore } from '../../dist/db/store.js';
import { JOBS } from '../support/client.js';
import { listAll } from './callers.js';

/** Nothing is left that will move by itself. What waits behind a dead job will not. */
export async function isDrained(api, channels) {
  const counts = await api.get(`${JOBS}/summary`);
  if (counts.some(({ status }) => status === 'running' || status === 'retrying')) return false;
  for (const channel of channels) if (await channel.isBusy?.()) return false;

  const pending = counts.filter(({ status }) => status === 'pending').reduce((sum, { count }) => sum + count, 0);
  // The actions that an automation's job holds back have no jobs yet.
  const dead = (await listAll(api, JOBS, { status: 'dead' })).filter(({ jobType }) => jobType !== 'automation_action');
  const held = dead.reduce((sum, { holdsBack }) => sum + holdsBack, 0);
  return pending === held && isDeepStrictEqual(counts, await api.get(`${JOBS}/summary`));
}

export function deliveriesTo({ id }) {
  return { key: 'event.event_id', where: `job.subscription_id = ${id}` };
}

/** Dispatch, and the writes of the built-in subscribers. They stay inside the bus, so no fault may leave one undone. */
export const UNFINISHED_INSIDE = {
  key: `job.gate || ' of ' || event.event_id`,
  where: `job.status <> 'success' and (job.gate = 'event_dispatch' or job.gate like 'subscriber:%')`,
};

/** For each `{key, where}`, which are SQL over `job` and `event`, those jobs. A dead one has its last attempt's times. */
export async function readJobs(database, selections) {
  const store = await openStore(database, 60_000, console);
  const read = ({ key, where }) =>
    store.db.query({
      text: `
        select ${key} as key, job.status, job.dead_reason, attempt.started_at, attempt.finished_at
        from zenith_bus.workflow_jobs job
        join zenith_bus.events event on event.seq = job.event_seq
        left join zenith_bus.attempts attempt on attempt.id = case when job.status = 'dead' then job.execution_id end
        where ${where}`,
    });
  try {
    const jobs = [];
    for (const selection of selections) jobs.push(selection && (await read(selection)));
    return jobs;
  } finally {
    await store.close();
  }
}
