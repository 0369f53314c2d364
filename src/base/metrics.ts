import { Counter, Registry } from 'prom-client';

/** Each bus has a registry of its own, so that two can live in one process. */
export class Metrics {
  readonly registry = new Registry();

  readonly subscriberFailures = new Counter({
    name: 'zenith_subscriber_failures_total',
    help: 'Failures of best-effort subscribers',
    labelNames: ['subscriber'],
    registers: [this.registry],
  });
}
