import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import {
  batched,
  databaseUrl,
  deliveriesOf,
  deliveringWithAttempts,
  inFlight,
  isFlooded,
  servePublish,
} from './common.js';

const deliver = await deliveringWithAttempts();
const queue = await makeWorkerUtils({ connectionString: databaseUrl });
// With autovacuum, which finds the table empty between floods, whole floods stall. Without it, latency is worse.
if (isFlooded) {
  await queue.migrate();
  await queue.withPgClient((client) =>
    client.query('alter table graphile_worker._private_jobs set (autovacuum_enabled = false)'),
  );
}
const addDeliveries = batched((events) =>
  queue.addJobs(events.flatMap(deliveriesOf).map((payload) => ({ identifier: 'deliver', payload }))),
);

// The local queue and the batching that its performance guide recommends.
await run({
  connectionString: databaseUrl,
  concurrency: inFlight,
  maxPoolSize: 10,
  logger: new Logger(() => () => {}),
  preset: { worker: { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
  taskList: { dispatch: addDeliveries, deliver: (delivery, { job }) => deliver(job.id, delivery) },
});

servePublish((events) => queue.addJobs(events.map((payload) => ({ identifier: 'dispatch', payload }))));
