import { expect, it } from 'vitest';
import { ownBus, receiver } from '../support/bus.js';
import { CONNECTORS, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { until } from '../support/wait.js';

/** Leaves the rows as they are when the clock has since gone back by two hours. */
const CLOCK_GOES_BACK = [
  ['job_history', 'created_at', 'run_at', 'started_at', 'finished_at'],
  ['job_queue', 'created_at', 'run_at', 'scheduled_at', 'started_at', 'finished_at', 'lease_until'],
  ['attempts', 'started_at', 'finished_at'],
  ['gates', 'paused_until', 'tried_at'],
]
  .map(
    ([table, ...times]) =>
      `update zenith_bus.${table} set ${times.map((time) => `${time} = ${time} + interval '2 hours'`)}`,
  )
  .join(';');

it('when the clock goes back, work that was due still goes, and a real wait is kept', async () => {
  const { admin, sql } = await ownBus({ database: await newDatabase('embedded') });
  const server = await receiver(({ json }) =>
    json.eventId === 'later' ? { status: 400, headers: { 'Retry-After': '3600' } } : 200,
  );
  const limit = { rateLimitEnabled: true, rateLimitMax: 1, rateLimitWindowSec: 1 };
  const connector = await admin.post(CONNECTORS, {
    name: 'n',
    code: 'n',
    type: 'http',
    config: { baseUrl: server.url },
    ...limit,
  });
  const { id } = await admin.subscribe('/', { connectorId: connector.id });
  await admin.publish(taskEvent({ eventId: 'later' }));
  await admin.untilJobs({ status: 'retrying' });
  await admin.post(`${SUBSCRIPTIONS}/${id}/pause`);
  await admin.publish(taskEvent({ eventId: 'due' }));
  await admin.untilDispatched();

  await sql(CLOCK_GOES_BACK);
  await admin.post(`${SUBSCRIPTIONS}/${id}/resume`);
  // A slow first check puts the watch's next one 30 s off.
  await until(() => server.eventIds().includes('due'), 60_000);
  const [{ nextRetryAt }] = await admin.jobs({ status: 'retrying' });
  expect(Math.round((Date.parse(nextRetryAt) - Date.now()) / 600_000)).toBe(6);
});
