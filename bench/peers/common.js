// What every peer shares with the product: an HTTP publish route, a signed POST, and batching of whatever is ready.
import { createHmac } from 'node:crypto';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import pg from 'pg';
import { Pool } from 'undici';
import { Batcher } from '../../dist/base/batcher.js';

export const { databaseUrl, redisPort, receiverUrl, subscriptions, inFlight, isFlooded } = JSON.parse(
  process.env.BENCH,
);

const receiver = new Pool(receiverUrl);

/** `publish(events)` must be durable when it resolves. Each event is `{eventId, body}`. */
export function servePublish(publish) {
  const server = createServer(async (request, response) => {
    const events = [JSON.parse(await text(request))].flat();
    await publish(events.map((event) => ({ eventId: event.eventId, body: JSON.stringify(event) })));
    response.end('{}');
  });
  server.listen(0, '127.0.0.1', () => console.log(`Listening on http://127.0.0.1:${server.address().port}"`));
}

export function deliveriesOf(event) {
  return Array.from({ length: subscriptions }, (_item, subscription) => ({ ...event, subscription }));
}

export async function post({ eventId, body, subscription }) {
  const time = Math.floor(Date.now() / 1000);
  const signature = `t=${time},v1=${createHmac('sha256', 'secret').update(`${time}.${body}`).digest('hex')}`;
  const headers = { 'Content-Type': 'application/json', 'X-Zenith-Event-Id': eventId, 'X-Zenith-Signature': signature };
  const response = await receiver.request({ method: 'POST', path: `/${subscription}`, headers, body });
  await response.body.dump();
  return response.statusCode;
}

/** Gives a function that takes one item, and runs `work` on as many as are ready. */
export function batched(work) {
  const batcher = new Batcher((items) => work(items).then(() => items), { blamesItem: () => false, maxWeight: 1000 });
  return (item) => batcher.add(item);
}

/** Gives the function that delivers with a committed attempt row before the request, and its result after. */
export async function deliveringWithAttempts() {
  const pool = new pg.Pool({ connectionString: databaseUrl });
  await pool.query(`create table attempts (
    job text primary key, event_id text, subscription integer, started_at timestamptz default now(), finished_at timestamptz, status integer)`);
  const columns = (rows) => rows[0].map((_cell, column) => rows.map((row) => row[column]));
  const begin = batched((rows) =>
    pool.query('insert into attempts select * from unnest($1::text[], $2::text[], $3::int[])', columns(rows)),
  );
  const finish = batched((rows) =>
    pool.query(
      `update attempts set finished_at = now(), status = result.status
       from unnest($1::text[], $2::int[]) as result (job, status) where attempts.job = any ($1) and attempts.job = result.job`,
      columns(rows),
    ),
  );
  return async (jobId, delivery) => {
    await begin([jobId, delivery.eventId, delivery.subscription]);
    await finish([jobId, await post(delivery)]);
  };
}
