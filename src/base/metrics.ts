import { Counter, Histogram, Registry } from 'prom-client';

/** Each bus has a registry of its own, so that two can live in one process. */
export class Metrics {
  readonly registry = new Registry();

  readonly published = new Counter({
    name: 'zenith_events_published_total',
    help: 'Events that this process accepted, without duplicates',
    registers: [this.registry],
  });

  readonly attempts = new Counter({
    name: 'zenith_attempts_total',
    help: 'Attempts that this process finished',
    labelNames: ['job_type', 'outcome'],
    registers: [this.registry],
  });

  readonly attemptSeconds = new Histogram({
    name: 'zenith_attempt_duration_seconds',
    help: 'How long attempts took',
    labelNames: ['job_type'],
    registers: [this.registry],
  });

  readonly subscriberFailures = new Counter({
    name: 'zenith_subscriber_failures_total',
    help: 'Failures of best-effort subscribers',
    labelNames: ['subscriber'],
    registers: [this.registry],
  });
}
