// The parts of the view `workflow_job_executions`, for the attempts of the jobs that meet some conditions on `job`.
// A list orders and limits each part by itself, since for the whole view the planner would sort every attempt.

import { all, type Condition, refersTo, type Sql, sql } from '../db/sql.ts';
import { IS_RUNNING } from './conditions.ts';

export function endedAttempts(...jobConditions: Condition[]): Sql[] {
  const isOfSuchJob = refersTo('job_id', sql`select id from zenith_bus.workflow_jobs job`, ...jobConditions);
  return [
    sql`(select * from zenith_bus.attempts where ${all(isOfSuchJob)})`,
    sql`(
      select execution_id as id, id as job_id, subscription_id, started_at, finished_at, generation, attempt, duration_ms,
        queue_wait_ms, response_status, status, parent_gate, request_url, request_headers, response_body, error_code, error_message
      from (select *, null::text as dead_reason, false as held, null::timestamptz as scheduled_at from zenith_bus.job_history) job
      where has_attempt and ${all(...jobConditions)})`,
  ];
}

export function runningAttempts(...jobConditions: Condition[]): Sql {
  return sql`(
    select execution_id as id, id as job_id, subscription_id, started_at, finished_at, generation, attempt,
      null::integer as duration_ms, queue_wait_ms, null::integer as response_status, status, parent_gate,
      null as request_url, null::json as request_headers, null as response_body, error_code, null as error_message
    from zenith_bus.job_queue job where ${all(IS_RUNNING, ...jobConditions)})`;
}
