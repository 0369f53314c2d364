import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { batched, deliveriesOf, inFlight, post, redisPort, servePublish } from './common.js';

const connection = { host: '127.0.0.1', port: redisPort };
const redis = new Redis({ ...connection, enableAutoPipelining: true });
await redis.flushall();

const [dispatches, deliveries] = ['dispatch', 'deliver'].map(
  (name) => new Queue(name, { connection, defaultJobOptions: { removeOnComplete: true } }),
);
const add = (queue, items) => queue.addBulk(items.map((data) => ({ name: queue.name, data })));
const addDeliveries = batched((events) => add(deliveries, events.flatMap(deliveriesOf)));

async function deliver({ id, data }) {
  await redis.hset(`attempt:${id}`, { eventId: data.eventId, subscription: data.subscription, startedAt: Date.now() });
  await redis.hset(`attempt:${id}`, { status: await post(data), finishedAt: Date.now() });
}

const workers = [
  new Worker('dispatch', ({ data }) => addDeliveries(data), { connection, concurrency: inFlight }),
  new Worker('deliver', deliver, { connection, concurrency: inFlight }),
];
await Promise.all(workers.map((worker) => worker.waitUntilReady()));

servePublish((events) => add(dispatches, events));
