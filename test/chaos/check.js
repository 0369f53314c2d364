// Holds the receivers' own logs against the ledger.
import { SLOTS } from './cluster.js';

export const EVENTS_PER_INSTANCE = 5;

export const LEDGER_QUERY = `
  select event.event_id, job.subscription_id, job.status, job.dead_reason, attempt.started_at, attempt.finished_at
  from zenith_bus.workflow_jobs job
  join zenith_bus.events event on event.seq = job.event_seq
  left join zenith_bus.workflow_job_executions attempt on attempt.id = job.execution_id
  where job.job_type = 'webhook_delivery'`;

export function check({ accepted, receivers, faults, jobs }) {
  const report = {
    delivered: 0,
    parkedByReceivers: 0,
    heldInOrder: 0,
    outOfOrder: [],
    unaccountedFor: [],
    repeated: [],
    parkedWithoutCause: [],
  };
  const jobsByKey = new Map();
  for (const job of jobs) {
    const key = `${job.subscriptionId} ${job.eventId}`;
    jobsByKey.set(key, [...(jobsByKey.get(key) ?? []), job]);
  }
  const parkedBy = new Map(faults.map((fault) => [fault, 0]));

  for (const { name, subscriptionId, log, fields, confirms } of receivers) {
    let stuck = false;
    for (const [number, eventId] of accepted.entries()) {
      const label = `${name} ${eventId}`;
      const requests = log.get(eventId) ?? [];
      const last = requests.at(-1)?.reaction;
      // Only a refusal tells the bus that nothing happened, unless it can ask.
      const forbidsRepeat = ({ reaction, acted }) => (confirms ? acted : reaction !== 'refuse');
      if (requests.slice(0, -1).some(forbidsRepeat)) report.repeated.push(label);

      const follows = fields.ordering === 'instance' && number % EVENTS_PER_INSTANCE > 0;
      const earlier = log.get(accepted[number - 1])?.at(-1);
      if (follows && requests.length > 0 && !(earlier?.acted && earlier.at < requests[0].at))
        report.outOfOrder.push(label);

      const [job, another] = jobsByKey.get(`${subscriptionId} ${eventId}`) ?? [];
      const held = follows && stuck && job?.status === 'pending' && requests.length === 0;
      stuck = job?.status !== 'success';
      if (!another && job?.status === 'success' && (confirms ? requests.at(-1)?.acted : last === 'accept'))
        report.delivered += 1;
      else if (held && !confirms) report.heldInOrder += 1;
      else if (another || confirms || job?.deadReason !== 'unconfirmed') report.unaccountedFor.push(label);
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
  report.passed = ['unaccountedFor', 'repeated', 'outOfOrder', 'parkedWithoutCause', 'overParked'].every(
    (list) => report[list].length === 0,
  );
  return report;
}
