import { PgBoss } from 'pg-boss';
import { databaseUrl, deliveriesOf, deliveringWithAttempts, inFlight, servePublish } from './common.js';

const WORKERS = 2;
const eager = { pollingIntervalSeconds: 0.5, notifyPollingIntervalSeconds: 0.5, burstWhenBatchFull: true };

const deliver = await deliveringWithAttempts();
const boss = new PgBoss({ connectionString: databaseUrl, useListenNotify: true });
await boss.start();
for (const queue of ['dispatch', 'deliver']) await boss.createQueue(queue, { notify: true });
const add = (queue, items) =>
  boss.insert(
    queue,
    items.map((data) => ({ data })),
  );

await boss.work('dispatch', { ...eager, batchSize: 200 }, (jobs) =>
  add(
    'deliver',
    jobs.flatMap(({ data }) => deliveriesOf(data)),
  ),
);
await boss.work('deliver', { ...eager, batchSize: inFlight / WORKERS, localConcurrency: WORKERS }, async (jobs) => {
  await Promise.all(jobs.map(({ id, data }) => deliver(id, data)));
});

servePublish((events) => add('dispatch', events));
