// Writes history straight into the tables, in the shape that the bus leaves it, since publishing a million takes too long.
import { queryOnce } from '../test/support/postgres.js';
import { plainEvent } from './events.js';

/**
 * Adds events, each with a finished dispatch job and one delivery job for each of the subscriptions.
 * Finished deliveries get an attempt, and one in a hundred of them is dead.
 */
export async function seed(database, { events, subscriptionIds, finished }) {
  const [{ first }] = await queryOnce(database, `select nextval('zenith_bus.events_seq_seq')::int as first`);
  const body = JSON.stringify(plainEvent());
  await queryOnce(
    database,
    `set search_path = zenith_bus; set synchronous_commit = off;
     insert into events (tenant_id, event_id, type, instance_id, definition_id, occurred_at, created_at, body)
     select '', 'seed' || n, (array['task.created', 'task.approved', 'node.entered', 'node.left', 'instance.created'])[1 + n % 5],
            'seed' || n / 10, '1', at, at, '${body}'
     from generate_series(${first}, ${first + events - 1}) n, lateral (select now() - interval '2 days' + n * interval '0.1 s' as at) time;

     insert into workflow_jobs (job_type, tenant_id, gate, idempotency_key, event_seq, subscription_id, created_at, run_at,
                                status, dead_reason, error_code, finished_at, attempt, attempt_count, execution_id)
     select case when id is null then 'event_dispatch' else 'webhook_delivery' end, '', gate, gate, seq, id, created_at, created_at,
            case when not over then 'pending' when dead then 'dead' else 'success' end, case when over and dead then 'exhausted' end,
            case when over and dead then 'http_400' end, case when over then created_at end,
            over::int, over::int, case when over then nextval('attempts_id_seq') end
     from events, unnest(array[null, ${subscriptionIds}]::bigint[]) id,
     lateral (select coalesce('subscription:' || id, 'event_dispatch') as gate, id is null or ${finished} as over, (seq + id) % 100 = 0 as dead) job
     where seq > ${first} order by seq;

     insert into attempts (id, job_id, subscription_id, generation, attempt, status, started_at, finished_at,
                           duration_ms, queue_wait_ms, request_url, response_status, error_code)
     select execution_id, id, subscription_id, 1, 1, case status when 'dead' then 'failed' else 'success' end, created_at, created_at,
            5, 5, 'http://127.0.0.1/', case status when 'dead' then 400 else 200 end, error_code
     from workflow_jobs where event_seq > ${first} and execution_id is not null order by id`,
  );
  await queryOnce(database, 'vacuum analyze');
}
