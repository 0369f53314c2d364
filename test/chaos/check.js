// Holds the receivers' own logs against the ledger.
import { SLOTS } from './cluster.js';

export const LEDGER_QUERY = `
  select event.event_id, job.subscription_id, job.status, job.dead_reason, attempt.started_at, attempt.finished_at
  from zenith_bus.workflow_jobs job
  join zenith_bus.events event on event.seq = job.event_seq
  left join zenith_bus.workflow_job_executions attempt on attempt.id = job.execution_id
  where job.job_type = 'webhook_delivery'`;

export function check({ accepted, receivers, faults, jobs }) {
  const report = { delivered: 0, parkedByReceivers: 0, unaccountedFor: [], repeated: [], parkedWithoutCause: [] };
  const jobsByKey = new Map();
  for (const job of jobs) {
    const key = `${job.subscriptionId} ${job.eventId}`;
    jobsByKey.set(key, [...(jobsByKey.get(key) ?? []), job]);
  }
  const parkedBy = new Map(faults.map((fault) => [fault, 0]));

  for (const { name, subscriptionId, log } of receivers) {
    for (const eventId of accepted) {
      const label = `${name} ${eventId}`;
      const requests = log.get(eventId) ?? [];
      const last = requests.at(-1)?.reaction;
      // Only a refusal tells the bus that nothing happened.
      if (requests.slice(0, -1).some(({ reaction }) => reaction !== 'refuse')) report.repeated.push(label);

      const [job, another] = jobsByKey.get(`${subscriptionId} ${eventId}`) ?? [];
      if (!another && job?.status === 'success' && last === 'accept') report.delivered += 1;
      else if (another || job?.deadReason !== 'unconfirmed') report.unaccountedFor.push(label);
      else if (['hang', 'reset', 'crash'].includes(last)) report.parkedByReceivers += 1;
      else {
        const fault = faults.find(({ from, to }) => job.startedAt <= to && job.finishedAt >= from);
        if (fault) parkedBy.set(fault, parkedBy.get(fault) + 1);
        else report.parkedWithoutCause.push(label);
      }
    }
  }

  report.faults = faults.map((fault) => ({
    name: fault.name,
    parked: parkedBy.get(fault),
    slots: fault.workersHit * SLOTS,
  }));
  report.overParked = report.faults.filter(({ parked, slots }) => parked > slots);
  report.passed = ['unaccountedFor', 'repeated', 'parkedWithoutCause', 'overParked'].every(
    (list) => report[list].length === 0,
  );
  return report;
}
