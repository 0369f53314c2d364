// Writes history straight into the tables, in the shape that the bus leaves it, since publishing a million takes too long.
import { SUBSCRIPTIONS } from '../test/support/client.js';
import { queryOnce } from '../test/support/postgres.js';
import { plainEvent } from './events.js';

export async function addPaused(api, url) {
  const { id } = await api.subscribe(url, { definitionId: 'none' });
  await api.post(`${SUBSCRIPTIONS}/${id}/pause`);
  return id;
}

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

     create temporary table seeded as
     select nextval('workflow_jobs_id_seq') as id, * from (
       select case when id is null then 'event_dispatch' else 'webhook_delivery' end as job_type, gate, seq, id as subscription_id, created_at as at,
              case when not over then 'pending' when dead then 'dead' else 'success' end as status,
              case when over then nextval('attempts_id_seq') end as execution_id
       from events, unnest(array[null, ${subscriptionIds}]::bigint[]) id,
       lateral (select coalesce('subscription:' || id, 'event_dispatch') as gate, id is null or ${finished} as over, (seq + id) % 100 = 0 as dead) job
       where seq > ${first} order by seq) jobs;

     insert into job_history (id, job_type, tenant_id, gate, idempotency_key, event_seq, subscription_id, created_at, run_at, started_at,
                              finished_at, operation_key, status, generation, attempt, attempt_count, step, execution_id, has_attempt,
                              duration_ms, queue_wait_ms, request_url, response_status)
     select id, job_type, '', gate, gate, seq, subscription_id, at, at, at, at, gen_random_uuid(), status, 1, 1, 1, 0, execution_id, true,
            5, 5, 'http://127.0.0.1/', 200
     from seeded where status = 'success';

     insert into job_queue (id, job_type, tenant_id, gate, idempotency_key, event_seq, subscription_id, created_at, run_at,
                            status, dead_reason, error_code, finished_at, attempt, attempt_count, execution_id)
     select id, job_type, '', gate, gate, seq, subscription_id, at, at, status, case when dead then 'exhausted' end,
            case when dead then 'http_400' end, case when dead then at end, dead::int, dead::int, execution_id
     from seeded, lateral (select status = 'dead' as dead) job where status <> 'success';

     insert into attempts (id, job_id, subscription_id, generation, attempt, status, started_at, finished_at,
                           duration_ms, queue_wait_ms, request_url, response_status, error_code)
     select execution_id, id, subscription_id, 1, 1, 'failed', at, at, 5, 5, 'http://127.0.0.1/', 400, 'http_400'
     from seeded where status = 'dead'`,
  );
  await queryOnce(database, 'vacuum analyze');
}
